a = [cidrhost("10.0.0.0/8", -2), cidrsubnet("fd00::/56", 8, 3), cidrsubnets("10.0.0.0/8", 4, 8)]
b = [pow(2, 62), parseint("ff", 16), ceil(log(9, 3)), -9223372036854775807 - 1]
c = chunklist(slice(range(1, 9, 2), 0, 3), 2)
d = try(element(setproduct([1], ["a"]), 3), lookup({ a = 1 }, "b", null))
