a = yamlencode(yamldecode("a: &x [1, 0x2, ~]\nb: *x\n"))
b = jsonencode(jsondecode("{\"a\": [1e3]}"))
c = csvdecode("a,b\n1,\"2\"\n")
d = base64decode(base64encode("é"))
