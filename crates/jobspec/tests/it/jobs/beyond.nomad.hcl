job "beyond" {
  type = "batch"

  periodic {
    crons            = ["@daily"]
    prohibit_overlap = true
    time_zone        = "Europe/Berlin"
  }
  parameterized {
    payload       = "required"
    meta_required = ["day"]
  }
  multiregion {
    region "west" {
      count = 2
    }
  }

  group "all" {
    consul {
      namespace = "team"
    }
    disconnect {
      lost_after = "1h"
    }
    scaling {
      min = 2
      max = 9
      policy {
        cooldown = "1m"
      }
    }
    ephemeral_disk {
      sticky  = true
      migrate = true
    }
    volume "data" {
      type            = "csi"
      source          = "db"
      access_mode     = "single-node-writer"
      attachment_mode = "file-system"
      per_alloc       = true
      mount_options {
        fs_type     = "ext4"
        mount_flags = ["noatime"]
      }
    }
    network {
      mode = "bridge"
      dns {
        servers = ["192.0.2.53"]
      }
      port "http" {
        to           = 80
        host_network = "private"
      }
    }
    service {
      port = "http"
      check {
        type         = "grpc"
        grpc_service = "health"
        grpc_use_tls = true
      }
      connect {
        sidecar_service {
          disable_default_tcp_check = true
          proxy {
            upstreams {
              destination_name = "db"
              local_bind_port  = 5432
            }
            transparent_proxy {
              uid                    = "101"
              no_dns                 = true
              exclude_outbound_ports = [22]
            }
          }
        }
      }
    }

    task "everything" {
      driver = "docker"
      config {
        image = "example"
      }
      identity {
        env = true
        aud = ["example"]
        ttl = "1h"
      }
      template {
        data            = "<<day>>"
        destination     = "local/day"
        left_delimiter  = "<<"
        right_delimiter = ">>"
        env             = true
        wait {
          min = "1s"
        }
      }
      artifact {
        source      = "https://example.com/a.tgz"
        destination = "local/a"
        options {
          archive = "tgz"
        }
      }
      volume_mount {
        volume           = "data"
        destination      = "/data"
        propagation_mode = "host-to-task"
        selinux_label    = "Z"
      }
      csi_plugin {
        id             = "disks"
        type           = "node"
        health_timeout = "1m"
      }
      vault {
        role = "reader"
      }
      action "flush" {
        command = "flush"
      }
      resources {
        cores = 2
        device "gpu" {
          count = 2
        }
      }
    }
  }
}
