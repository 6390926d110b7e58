# Checked with actionlint, but never yet run on GitHub. CONTRIBUTING.md has the steps of a release.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+", "v[0-9]+.[0-9]+.[0-9]+-*"]

permissions:
  contents: read

jobs:
  check:
    uses: ./.github/workflows/ci.yml

  publish:
    needs: check
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
    env:
      VERSION: ${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
          cache: false
      - uses: azure/setup-helm@v4
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}

      - name: Name the image after the repository, in lower case
        run: echo "REPOSITORY=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"

      - name: Build the archives
        run: make dist

      - name: Package the chart, with this release's image as its default
        run: |
          cp -R deploy/chart "$RUNNER_TEMP/chart"
          sed -i -e '/^# No image is published/d' \
            -e "s|^  repository: rouse\$|  repository: $REPOSITORY|" \
            -e "s|^  tag: dev\$|  tag: $VERSION|" "$RUNNER_TEMP/chart/values.yaml"
          helm package "$RUNNER_TEMP/chart" --version "${VERSION#v}" --app-version "$VERSION" --destination dist
          cd dist
          helm template rouse rouse-*.tgz --kube-version 1.30.0 | grep -F "image: $REPOSITORY:$VERSION"
          sha256sum rouse-*.tgz >>checksums.txt

      - name: Build and push the images
        run: |
          args='--platform=linux/amd64,linux/arm64 --push'
          make image BUILDER='docker buildx' ARGS="$args" IMAGE="$REPOSITORY:$VERSION"
          make image-mirror BUILDER='docker buildx' ARGS="$args" IMAGE="$REPOSITORY-mirror:$VERSION"

      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$VERSION" dist/* --draft --verify-tag --generate-notes
