# Every kind of token.
data_dir = "/var/lib/decamp" // a comment
ports { http = 4646, rpc = 0x1227 }
client {
  enabled = true
  servers = ["10.0.0.1:4647", "{{ GetPrivateIP }}",]
  options { "a.b" = "1\u00e9\n${x("}")}" }
  /* another */ reserved = { cpu = -1.5e3 }
}
plugin "raw_exec" { config { note = <<-EOT
    text
    EOT
} }
