# The reader of policies as the daemon builds it. Unlike `make test`, this needs Rust 1.89.

.PHONY: test-config

test-config:
	$(CARGO) test -p trimtab-config --features serde --test embedded
