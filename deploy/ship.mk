# What a release is made of: the image, plain manifests, the packaged chart and a source tarball.

IMAGE ?= andreas:$(VERSION)
DIST := andreas-$(VERSION)
DIST_FILES = Makefile Dockerfile README.md charts deploy docs include src tests \
	.ci .clang-format .clang-tidy .dockerignore .gitignore .ruff.toml

.PHONY: image test-image manifests dist test-dist

image:
	buildah build --tag $(IMAGE) .

test-image:
	@deploy/setup test image
	@deploy/image/test $(TESTS)

manifests:
	@mkdir -p build
	deploy/manifests/render >build/andreas.yaml
	@mv build/andreas.yaml deploy/manifests/andreas.yaml

dist:
	@mkdir -p build/dist
	tar --create --gzip --file build/dist/$(DIST).tar.gz --transform 's,^,$(DIST)/,S' \
		--sort=name --owner=0 --group=0 --numeric-owner --exclude=__pycache__ $(DIST_FILES)
	@deploy/setup chart
	helm package charts/andreas --destination build/dist

test-dist: dist
	@set -e; away=$$(mktemp -d); trap 'rm -rf "$$away"' EXIT; cd "$$away"; \
	tar -xzf $(CURDIR)/build/dist/$(DIST).tar.gz; \
	$(MAKE) -s -C $(DIST) install CFLAGS=-O0 PREFIX=/opt/andreas DESTDIR="$$away/root" >/dev/null; \
	rm -rf $(DIST); \
	test "$$(root/opt/andreas/bin/kubectl-andreas --version)" = "andreas $(VERSION)"; \
	echo "ok   the tarball builds, installs and runs outside the checkout"
