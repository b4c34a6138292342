all:
	@./app
