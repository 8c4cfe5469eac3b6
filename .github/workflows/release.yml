name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

jobs:
  check:
    uses: ./.github/workflows/ci.yml

  publish:
    needs: check
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: write
      packages: write
    env:
      VERSION: ${{ github.ref_name }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: "1.27"
      - uses: azure/setup-helm@v4
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - run: make dist
      - name: Push the images and the chart
        run: |
          export REGISTRY=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          BUILDER='docker buildx build' make images
          helm push dist/azshelter-*.tgz "oci://$REGISTRY/charts"
      - name: Publish the archives
        run: |
          [[ $VERSION != *-* ]] || prerelease_flag=--prerelease
          gh release create "$VERSION" dist/* --verify-tag --generate-notes ${prerelease_flag:+"$prerelease_flag"}
