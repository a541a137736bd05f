apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: kubeconfig-audit
spec:
  version: "@VERSION@"
  homepage: https://github.com/kubectl-belay/belay
  shortDescription: Find out why a kubeconfig fails
  description: |
    Checks every context against its live server, directly or through an SSH
    bastion, and names the root cause of an x509 or Unauthorized error, such as
    a file that was left by an earlier cluster at the same address. It mends
    and prunes such files without losing a comment, and can undo every edit.
  platforms:
  - selector:
      matchLabels: {os: "@OS@", arch: "@ARCH@"}
    uri: https://github.com/kubectl-belay/belay/releases/download/@VERSION@/@ARCHIVE@
    sha256: "@SHA256@"
    bin: "@PROGRAM@"
