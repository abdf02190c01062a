# For scripts/package, which sets the variables.
name: blockfs
version: ${VERSION}
arch: ${ARCH}
section: utils
maintainer: The blockfs authors
license: Apache-2.0
description: |-
  Pools the memory and disks of machines into one mounted directory
  Apache Spark's BlockManager as a FUSE filesystem: a file is a block, kept in
  memory or on disk, on as many machines as its storage level asks.
recommends:
  - fuse3 # for users other than root
  - attr # to set levels
contents:
  - { src: "${PREFIX}/bin/blockfs", dst: /usr/bin/blockfs, expand: true }
  - { src: ../bin/blockfs, dst: /usr/sbin/mount.blockfs, type: symlink, file_info: { mode: 0777 } }
  - { src: ../bin/blockfs, dst: /usr/sbin/mount.fuse.blockfs, type: symlink, file_info: { mode: 0777 } }
  - { src: "${PREFIX}/lib/systemd/system/", dst: /usr/lib/systemd/system/, expand: true }
  - { src: "${PREFIX}/share/man/man1/", dst: /usr/share/man/man1/, expand: true }
  - { src: "${PREFIX}/share/bash-completion/completions/", dst: /usr/share/bash-completion/completions/, expand: true }
  - { src: "${PREFIX}/share/fish/vendor_completions.d/", dst: /usr/share/fish/vendor_completions.d/, expand: true }
  - { src: "${PREFIX}/share/zsh/site-functions/", dst: /usr/share/zsh/site-functions/, expand: true, packager: rpm }
  - { src: "${PREFIX}/share/zsh/site-functions/", dst: /usr/share/zsh/vendor-completions/, expand: true, packager: deb }
  - { src: "${PREFIX}/share/doc/blockfs", dst: /usr/share/doc/blockfs, expand: true, type: tree }
  - { src: "${PREFIX}/share/doc/blockfs/config.toml", dst: /etc/blockfs/config.toml, expand: true, type: config|noreplace }
  - { dst: /var/lib/blockfs, type: dir, file_info: { mode: 0700 } }
