apiVersion: v1
clusters:
- cluster:
    extensions:
    - extension:
        version: 1
        via: none
      name: belay/bastion
    server: https://127.0.0.1:25179
    tls-server-name: 127.0.0.1
  name: staging
contexts:
- context:
    cluster: staging
    namespace: shop
    user: me
  name: staging
current-context: staging
extensions:
- extension:
    path: /home/you/ide.kubeconfig
    sha256: 3dd96767ea4ff03d75e2d122013716369d128b4a52ff4b40fed698626dc39133
    version: 1
  name: belay/serve
kind: Config
users:
- name: me
  user:
    token: made-up
