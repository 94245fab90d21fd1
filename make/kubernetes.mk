# The image, the plain manifests, and the tests against a real control plane. See docs/guide/kubernetes.md.

CHART := deploy/helm/trimtab
IMAGE := $(BUILD)/trimtabd-image.tar
WITH_CLUSTER_TOOLS := PATH="$(CACHE)/kubernetes/bin:$$PATH:/usr/sbin"
# The control plane refuses to start anywhere but in a network namespace that has only loopback.
ISOLATED := $(WITH_CLUSTER_TOOLS) unshare --net --map-root-user
RENDER := $(WITH_CLUSTER_TOOLS) KUBECONFIG=/dev/null helm template trimtab $(CHART) --namespace trimtab

.PHONY: image manifests lint-manifests test-kubernetes bench-kubernetes

image: $(IMAGE)

$(IMAGE): $(BUILD)/static/$(shell uname -m)/trimtabd deploy/image.sh
	deploy/image.sh $< $@

# The one for a single namespace names none, so that `kubectl apply --namespace` chooses it.
$(BUILD)/manifests: FORCE
	mkdir -p $@
	$(RENDER) >$@/cluster.yaml
	$(RENDER) --set scope=namespace >$@/namespace.yaml
	sed -i '/^ *namespace: /d' $@/namespace.yaml
	sed -i -e '/^# Source: /d' -e '/^$$/d' -e '1c # Made from the Helm chart by `make manifests`.' $@/*.yaml

manifests: $(BUILD)/manifests $(DAEMON)
	cp $</*.yaml deploy/kubernetes
	$(DAEMON) crd >$(CHART)/crds/autoscalers.yaml

lint-manifests: $(BUILD)/manifests
	$(WITH_CLUSTER_TOOLS) KUBECONFIG=/dev/null helm lint --quiet --strict $(CHART)
	diff -ru deploy/kubernetes $< || { echo 'The manifests are out of date: run `make manifests`.'; exit 1; }

test-kubernetes: daemon image lint-manifests python-test
	$(ISOLATED) $(VENV)/bin/python -m pytest -q tests/kubernetes

bench-kubernetes: daemon python-test
	PYTHONPATH=tests $(ISOLATED) $(VENV)/bin/python benches/kubernetes/compare.py
