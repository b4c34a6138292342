sum(sqrt, 1:10^7)
