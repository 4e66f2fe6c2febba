/* docs/sandbox-network.md lists the same hosts, and a test keeps the two alike. Object stores and
 * CDNs on which anyone can get a name are left out, unless the name here is one service's own. */
#include "runtime/egress/rules.h"

/* clang-format off */
const char *const common_dependencies[] = {
    /* Source */
    "github.com", "api.github.com", "codeload.github.com", "*.githubusercontent.com",
    "gitlab.com", "bitbucket.org", "codeberg.org", "git.sr.ht", "*.googlesource.com",
    /* JavaScript */
    "registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com", "nodejs.org", "jsr.io",
    "npm.jsr.io", "deno.land", "dl.deno.land",
    /* Python */
    "pypi.org", "pypi.python.org", "files.pythonhosted.org", "www.python.org", "bootstrap.pypa.io",
    "conda.anaconda.org", "repo.anaconda.com", "releases.astral.sh",
    /* Rust */
    "crates.io", "index.crates.io", "static.crates.io", "static.rust-lang.org", "sh.rustup.rs",
    /* Go */
    "proxy.golang.org", "sum.golang.org", "go.dev", "golang.org", "dl.google.com",
    /* JVM */
    "repo.maven.apache.org", "repo1.maven.org", "maven.google.com", "services.gradle.org",
    "downloads.gradle.org", "plugins.gradle.org", "plugins-artifacts.gradle.org",
    "repo.clojars.org",
    /* .NET */
    "api.nuget.org", "www.nuget.org", "globalcdn.nuget.org", "builds.dotnet.microsoft.com",
    /* Other languages */
    "rubygems.org", "index.rubygems.org", "packagist.org", "repo.packagist.org", "getcomposer.org",
    "repo.hex.pm", "builds.hex.pm", "pub.dev", "hackage.haskell.org", "www.cpan.org",
    "cpan.metacpan.org", "cran.r-project.org", "cloud.r-project.org", "ziglang.org",
    /* Build tools */
    "wrapdb.mesonbuild.com", "center2.conan.io", "bcr.bazel.build", "releases.bazel.build",
    "registry.terraform.io", "releases.hashicorp.com",
    /* System packages */
    "deb.debian.org", "security.debian.org", "archive.ubuntu.com", "security.ubuntu.com",
    "ports.ubuntu.com", "dl-cdn.alpinelinux.org", "cache.nixos.org",
    /* Containers */
    "registry-1.docker.io", "auth.docker.io", "index.docker.io", "production.cloudflare.docker.com",
    "production.cloudfront.docker.com", "ghcr.io", "quay.io", "*.quay.io", "gcr.io",
    "registry.k8s.io", "mcr.microsoft.com", "*.data.mcr.microsoft.com", "public.ecr.aws",
    NULL,
};
/* clang-format on */
