name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      # Nothing that another run has written goes into a release.
      - uses: ./.github/actions/tools
        with:
          cache: "false"
      - run: make release
        env:
          GORELEASER_CURRENT_TAG: ${{ github.ref_name }}
      - name: Gather the assets
        run: |
          mkdir dist/assets
          cp dist/release/*.tar.gz dist/release/*.cdx.json dist/release/checksums.txt dist/release/index/plugins/*.yaml dist/assets
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: assets
          path: dist/assets
          if-no-files-found: error
          retention-days: 7

  # The only job that can write. It runs none of the repository's code.
  publish:
    needs: [ci, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      id-token: write
      attestations: write
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: assets
      - run: sha256sum --check checksums.txt
      - name: Attest the build provenance of each archive and SBOM
        uses: actions/attest@1e69f48acb82d1966a394da916b4c1698aa569d6 # v4.2.2
        with:
          subject-checksums: checksums.txt
      - run: gh release create "$GITHUB_REF_NAME" ./* --verify-tag --generate-notes --prerelease="$PRERELEASE"
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          PRERELEASE: ${{ contains(github.ref_name, '-') }}
