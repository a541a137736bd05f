clusters:
- name: prod
  cluster:
    server: https://api.example.com:6443
    extensions:
    - name: belay/bastion
      extension:
        version: 1
        via: ops@gate:2222,inner
        mode: proxy
