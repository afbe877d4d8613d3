# Each target installs what it needs, and says so first.
.PHONY: demo test lint bench dist

demo:
	@scripts/demo

test:
	@scripts/test

lint:
	@scripts/lint

# PARTS may name some of: plan report history precision accuracy
bench:
	@scripts/bench $(PARTS)

dist:
	@scripts/dist
