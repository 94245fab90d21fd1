# The nginx module, built against Debian's nginx-dev unless NGINX_SOURCE names another tree. See docs/guide/nginx.md.

NGINX_SOURCE ?= /usr/share/nginx/src
NGINX_MODULE := $(BUILD)/ngx_http_trimtab_module.so

.PHONY: nginx test-system bench-nginx

nginx: $(NGINX_MODULE)

$(BUILD)/nginx/objs/Makefile: examples/nginx/config
	rm -rf $(BUILD)/nginx
	mkdir -p $(BUILD)
	cp -r $(NGINX_SOURCE) $(BUILD)/nginx
	ln -s '$(CURDIR)/examples/nginx' $(BUILD)/nginx/trimtab
	cd $(BUILD)/nginx && TRIMTAB_LIB=../lib/libtrimtab.a ./configure --with-compat --with-cc-opt=-O2 \
	    --add-dynamic-module=trimtab >configure.log || { cat configure.log; exit 1; }

# nginx's makefile knows of neither the library nor its header, so the objects are built afresh.
$(NGINX_MODULE): $(BUILD)/nginx/objs/Makefile $(wildcard examples/nginx/*.[ch]) include/trimtab.h $(LIB)/libtrimtab.a
	rm -f $(BUILD)/nginx/objs/addon/*/*.o
	$(MAKE) -s -C $(BUILD)/nginx -f objs/Makefile modules
	install -m 644 $(BUILD)/nginx/objs/$(@F) $@

# These two need nginx, and wrk or valgrind.
test-system: nginx python-test
	$(VENV)/bin/python -m pytest -q tests/system

bench-nginx: nginx python
	PYTHONPATH=tests $(VENV)/bin/python benches/nginx.py
