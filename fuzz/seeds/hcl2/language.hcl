variable "ports" {
  type    = map(object({ to = number }))
  default = { http = { to = 80 } }
}
locals {
  names = [for k, v in var.ports : "${k}-${v.to % 7}" if !(v.to < 0)]
  text  = <<-EOT
    %{for n in local.names~} é ${n} $${x} %{endfor}
    ${attr.kernel.name}
  EOT
}
job "j" {
  dynamic "group" {
    for_each = var.ports
    labels   = [group.key]
    content {
      count = true ? length(values(var.ports)[*].to) : 2 / 1
      task "t" {
        driver = "raw_exec"
        config { command = local.text }
      }
    }
  }
}
