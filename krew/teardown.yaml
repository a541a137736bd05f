apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: teardown
spec:
  version: "@VERSION@"
  homepage: https://github.com/kubectl-belay/belay
  shortDescription: Remove a used node so that it can rejoin
  description: |
    Drains a kubeadm worker, cleans its machine over SSH and deletes its Node.
    It finds every blocker before it changes anything, proves that it is on the
    right machine, and never deletes through a mount.
  platforms:
  - selector:
      matchLabels: {os: "@OS@", arch: "@ARCH@"}
    uri: https://github.com/kubectl-belay/belay/releases/download/@VERSION@/@ARCHIVE@
    sha256: "@SHA256@"
    bin: "@PROGRAM@"
