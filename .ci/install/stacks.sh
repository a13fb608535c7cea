#!/usr/bin/env bash
# Java, Ruby, PHP, C, shell, Bun, Deno and .NET with their test runners, and tox, nox and hatch, for the ignored tests.
# Needs apt-get as root, Python 3 with venv, npm and micromamba. Safe to run again.
# Maven works offline from /usr/share/maven-repo, and Gradle takes JUnit from /usr/share/java.
set -euo pipefail
umask 022

tools=${VOUCHSAFE_TEST_TOOLS:-/var/tmp/vouchsafe-tools}
root=$tools/stacks
# The Debian release pins these.
debian_packages=(
    default-jdk-headless maven junit4 libsurefire-java libmaven-compiler-plugin-java libmaven-resources-plugin-java
    ruby ruby-rspec ruby-minitest rake bundler php-cli phpunit composer cmake make gcc bats
)
python_packages=(tox==4.71.1 nox==2026.12.24 hatch==1.18.2)
node_packages=(mocha@11.7.5 ava@6.4.1 bun@1.5.0 deno@2.9.6)
gradle_packages=(gradle=9.3.1)
dotnet_packages=(dotnet-sdk=10.0.401)

# Runs `install_PART PACKAGE...` unless PART already holds exactly those packages.
ensure() {
    local part=$1
    shift
    [[ -f $root/$part.pins && $(<"$root/$part.pins") == "$*" ]] && return
    rm -rf "${root:?}/$part"
    mkdir -p "$root/$part"
    "install_$part" "$@"
    chmod -R a+rX "$root/$part"
    echo "$*" >"$root/$part.pins"
}

install_debian() {
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends -o DPkg::Lock::Timeout=300 "$@" >/dev/null
}

install_python() {
    # The system's interpreter comes first: one under a home folder may be closed to other users.
    local python=python3
    /usr/bin/python3 -c 'import ensurepip' 2>/dev/null && python=/usr/bin/python3
    "$python" -m venv "$root/python"
    "$root/python/bin/pip" install --quiet --disable-pip-version-check "$@"
}

install_node() {
    echo '{"private": true}' >"$root/node/package.json"
    npm install --prefix "$root/node" --silent --no-audit --no-fund --save-exact "$@"
}

# Its one dependency is a second JDK.
install_gradle() {
    micromamba create --quiet --yes --no-deps --prefix "$root/gradle/env" --channel conda-forge "$@"
}

install_dotnet() {
    micromamba create --quiet --yes --prefix "$root/dotnet/env" --channel conda-forge "$@"
}

mkdir -p "$root" "$tools/bin"
ensure debian "${debian_packages[@]}"
ensure python "${python_packages[@]}"
ensure node "${node_packages[@]}"
ensure gradle "${gradle_packages[@]}"
ensure dotnet "${dotnet_packages[@]}"

ln -sf /usr/bin/{java,javac,mvn,ruby,rspec,rake,bundle,php,phpunit,composer,cmake,ctest,bats} "$tools/bin/"
# bats and mvn call these, which a test's PATH otherwise lacks.
ln -sf /usr/bin/{nl,which} "$tools/bin/"
ln -sf "$root"/python/bin/{tox,nox,hatch} "$tools/bin/"
ln -sf "$root"/node/node_modules/.bin/{mocha,ava,bun,deno} "$tools/bin/"
ln -sf "$root/gradle/env/bin/gradle" "$root/dotnet/env/lib/dotnet/dotnet" "$tools/bin/"
