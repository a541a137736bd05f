# `make release-snapshot` and `make release` run this, and then fill the krew manifests: see docs/releasing.md.
version: 2
project_name: belay
dist: dist/release

git:
  # Of v1.0.0 and v1.0.0-rc.1 on one commit, the first is the newer.
  prerelease_suffix: "-"

snapshot:
  # krew upgrades only to a higher version, so a later commit must sort higher.
  version_template: "{{ incpatch .Version }}-snapshot.{{ .CommitTimestamp }}"

builds:
  - &build
    id: bastion
    main: ./cmd/kubectl-bastion
    binary: kubectl-bastion
    # krew/release reads and narrows this line.
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64, windows_arm64]
    env: [CGO_ENABLED=0, GOFLAGS=-mod=readonly, GOWORK=off]
    # Go's own stamp would differ between a clone and a worktree of one commit.
    flags: [-trimpath, -buildvcs=false]
    mod_timestamp: "{{ .CommitTimestamp }}"
    ldflags:
      - -s -w
      - -X {{ .ModulePath }}/plugins/internal/cli.stampedVersion=v{{ .Version }}
      - -X {{ .ModulePath }}/plugins/internal/cli.stampedCommit={{ envOrDefault "BELAY_COMMIT" .FullCommit }}
    hooks:
      post: krew/notices "{{ .Path }}"
  - <<: *build
    id: kubeconfig-audit
    main: ./cmd/kubectl-kubeconfig_audit
    binary: kubectl-kubeconfig_audit
  - <<: *build
    id: teardown
    main: ./cmd/kubectl-teardown
    binary: kubectl-teardown

archives:
  - &archive
    id: bastion
    ids: [bastion]
    # The one source of the archives' names: krew/lib.sh reads this line.
    name_template: '{{ replace .Binary "_" "-" }}_v{{ .Version }}_{{ .Os }}_{{ .Arch }}'
    formats: [tar.gz]
    # Nothing of the builder's account, umask or clock goes in.
    builds_info: {owner: root, group: root, mode: 0o755}
    files:
      - src: LICENSE
        info: &text {owner: root, group: root, mode: 0o644, mtime: "{{ .CommitDate }}"}
      - src: "{{ dir .ArtifactPath }}/THIRD_PARTY_NOTICES"
        strip_parent: true
        info: *text
  - <<: *archive
    id: kubeconfig-audit
    ids: [kubeconfig-audit]
  - <<: *archive
    id: teardown
    ids: [teardown]

sboms:
  - artifacts: binary
    documents: ['{{ replace .Binary "_" "-" }}_v{{ .Version }}_{{ .Os }}_{{ .Arch }}.cdx.json']
    cmd: cyclonedx-gomod
    # A serial number or a time would differ between two builds of one commit.
    args: [bin, -json, -std, -noserial, -notimestamp, -version, "v{{ .Version }}", -output, $document, $artifact]

checksum:
  name_template: checksums.txt

# The release workflow publishes from a job of its own, so that the build never holds a token that can write.
release:
  disable: true
changelog:
  disable: true
