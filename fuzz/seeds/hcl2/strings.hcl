a = format("%-5s %05.2f %[1]q %x", "é", 1.5, 255)
b = formatlist("%s=%v", ["a"], 1)
c = regex_replace(substr("abcdé", -3, 2), "(c)+", "$1")
d = indent(2, join("\n", split(",", replace("a,b", "a", "c"))))
