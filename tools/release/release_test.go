package main

import (
	"debug/elf"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestARelease(t *testing.T) {
	t.Parallel()
	source := publishSource(t)
	dist := filepath.Join(source, "dist")
	developer(t).run(`cd "$1"; go run -C tools/release .`, source)
	tarball := func(arch string) string { return filepath.Join(dist, "stint_"+testVersion+"_linux_"+arch+".tar.gz") }
	deb := func(arch string) string { return filepath.Join(dist, "stint_"+testVersion+"_"+arch+".deb") }

	t.Run("the checksums pass a download and fail a changed one", func(t *testing.T) {
		sh := developer(t)
		sh.prints(": OK", `cp "$1" "$2" .; sha256sum -c --ignore-missing SHA256SUMS`, deb("arm64"), filepath.Join(dist, checksumFile))
		if printed, err := sh.try(`for deb in *.deb; do echo >> "$deb"; done; sha256sum -c --ignore-missing SHA256SUMS`); err == nil {
			t.Fatalf("a changed package passed: %s", printed)
		}
	})

	t.Run("a rebuild elsewhere gives the same bytes", func(t *testing.T) {
		sh := developer(t).with("TZ=Asia/Tokyo")
		sh.run(`umask 077; git clone -q --branch "v$2" "file://$1" 'another place'; cd 'another place'
			go run -C tools/release -exec 'env CGO_ENABLED=1 GOAMD64=v2 GOFLAGS=-tags=crashpoints' .
			cmp dist/SHA256SUMS "$1/dist/SHA256SUMS"
			cd dist; sha256sum -c SHA256SUMS`, source, testVersion)
	})

	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		t.Run("both "+arch+" packages hold one static binary, whose symbols are kept", func(t *testing.T) {
			sh := developer(t)
			sh.prints(arch, `dpkg-deb --field "$1" Architecture`, deb(arch))
			sh.run(`mkdir local; tar -xzf "$1" -C local --strip-components 1; dpkg-deb -x "$2" .; diff -r local usr`, tarball(arch), deb(arch))
			binary := openELF(t, filepath.Join(sh.dir, "usr/bin/stint"))
			dynamic := slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP || p.Type == elf.PT_DYNAMIC })
			if binary.Machine != machine || dynamic || binary.Section(".symtab") != nil {
				t.Errorf("the binary is for %s; dynamic: %t; it must be static and stripped", binary.Machine, dynamic)
			}
			id, err := buildID(binary)
			if err != nil {
				t.Fatal(err)
			}
			symbols := openELF(t, filepath.Join(dist, symbolsName(id)))
			if _, err := symbols.DWARF(); err != nil || sameProgram(binary, symbols) != nil {
				t.Errorf("the symbols are of no use: %v, %v", err, sameProgram(binary, symbols))
			}
			if sameProgram(binary, openELF(t, "/proc/self/exe")) == nil {
				t.Error("another program's symbols fit too")
			}
		})
	}

	t.Run("the installed package runs a job with no Go", func(t *testing.T) {
		sh := developer(t)
		sh.run(`mkdir -p var/lib/dpkg/updates; : > var/lib/dpkg/status
			PATH=$PATH:/usr/sbin:/sbin dpkg --root "$PWD" --admindir "$PWD/var/lib/dpkg" --log /dev/null --force-not-root --install "$1"
			cd usr; test -s lib/systemd/system/stint.service; test -s lib/systemd/user/stint.service
			test -s share/fish/vendor_completions.d/stint.fish; test -s share/zsh/vendor-completions/_stint
			bash -n share/bash-completion/completions/stint`, deb(runtime.GOARCH))
		sh.prints("(-- COMMAND [ARG...] |", "gzip -dc usr/share/man/man1/stint-submit.1.gz")
		sh.prints("Stint "+testVersion, "gzip -dc usr/share/man/man1/stint-queue-set.1.gz")

		user := runsAJob(t, filepath.Join(sh.dir, "usr/bin"))
		user.prints(`"version":"`+testVersion+`"`, "stint version --json")
		id := user.run(`stint version | while read -r name value; do test "$name" != build || echo "$value"; done`)
		user.prints(id, "stint status --json")
		if _, err := os.Stat(filepath.Join(dist, symbolsName(id))); err != nil {
			t.Errorf("no symbols are kept under the id that stint reports: %v", err)
		}
		if modules := sh.run("go version -m usr/bin/stint"); strings.Contains(modules, "md2man") || strings.Contains(modules, "nfpm") {
			t.Errorf("the binary holds what only a release needs:\n%s", modules)
		}
	})
}

func openELF(t *testing.T, path string) *elf.File {
	t.Helper()
	binary, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = binary.Close() })
	return binary
}

func TestInstallingFromAGitURL(t *testing.T) {
	t.Parallel()
	source, sh := publishSource(t), developer(t)
	// The module's address leads to the scratch repository, and nothing of that reaches the real module cache.
	sh = sh.with("GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+source+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module,
		"GOPRIVATE="+module, "GOSUMDB=off", "GOPROXY=file://"+sh.run(`cd "$1"; go mod download; go env GOMODCACHE`, source)+"/cache/download",
		"GOMODCACHE="+filepath.Join(sh.dir, "modules"), "GOBIN="+filepath.Join(sh.dir, "bin"),
		"CGO_ENABLED=0", "GOFLAGS=-trimpath -modcacherw -buildvcs=false")
	sh.run(`go install "$1/tools/stint@v$2"`, module, testVersion)
	user := runsAJob(t, filepath.Join(sh.dir, "bin"))
	user.prints(testVersion, "stint version")

	program, err := filepath.Abs("testdata/outside.go")
	if err != nil {
		t.Fatal(err)
	}
	sh.run(`mkdir outside; cd outside; cp "$1" .; go mod init example.invalid/outside
		go get "$2/service/client@v$3"; go build -o ../bin/outside .`, program, module, testVersion)
	user.prints("succeeded HELLO", "outside")
}

func TestBadInputIsRefusedBeforeAnyBuild(t *testing.T) {
	out := filepath.Join(t.TempDir(), "dist")
	for _, bad := range []struct{ version, arch, want string }{{"1.2 -X x", "amd64", "not like 1.2.3"}, {"1.2.3", "riscv64", "neither"}} {
		if err := run(bad.version, []string{bad.arch}, out); err == nil || !strings.Contains(err.Error(), bad.want) {
			t.Errorf("%v: %v", bad, err)
		}
	}
}
