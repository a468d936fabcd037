// Release builds everything that a release ships, into dist/ at the top of the checkout:
//
//	go run -C tools/release . [-version 1.2.3] [-arch amd64,arm64] [-out DIR]
//
// The same commit, version and Go toolchain give the same bytes, wherever they are built.
package main

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const checksumFile = "SHA256SUMS"

var versionPattern = regexp.MustCompile(`^\d+\.\d+\.\d+(-[0-9A-Za-z]+(\.[0-9A-Za-z]+)*)?$`)

// release is one run's inputs, and the checksums of what it has written.
type release struct {
	source, out, scratch string
	version              string
	// time is the commit's, and is every file's in a package.
	time      time.Time
	checksums []string
}

func main() {
	version := flag.String("version", "", "the release, such as 1.2.3 (default: the commit's tag, else one made from the commit)")
	arches := flag.String("arch", "amd64,arm64", "the architectures to build")
	out := flag.String("out", "dist", "the `directory` to write to, absolute or from the top of the checkout")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(*version, strings.Split(*arches, ","), *out); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run(version string, arches []string, out string) error {
	for _, arch := range arches {
		if arch != "amd64" && arch != "arm64" {
			return fmt.Errorf("the architecture %q is neither amd64 nor arm64", arch)
		}
	}
	r, err := identify(version)
	if err != nil {
		return err
	}
	if r.out = out; !filepath.IsAbs(out) {
		r.out = filepath.Join(r.source, out)
	}
	if r.scratch, err = os.MkdirTemp("", "stint-release"); err != nil {
		return err
	}
	defer os.RemoveAll(r.scratch)
	common, err := r.commonFiles()
	if err != nil {
		return err
	}
	for _, arch := range slices.Compact(slices.Sorted(slices.Values(arches))) {
		binary, err := r.buildBinary(arch)
		if err != nil {
			return err
		}
		files := append([]file{{"bin/stint", binary, 0o755}}, common...)
		if err := errors.Join(r.writeTarball(arch, files), r.writeDeb(arch, files)); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(r.out, checksumFile), []byte(strings.Join(r.checksums, "")), 0o644)
}

// identify asks git what is being released.
func identify(version string) (*release, error) {
	source, sourceErr := output(exec.Command("git", "rev-parse", "--show-toplevel"))
	seconds, timeErr := output(exec.Command("git", "log", "-1", "--no-show-signature", "--format=%ct"))
	commit, commitErr := output(exec.Command("git", "rev-parse", "HEAD"))
	changes, changesErr := output(exec.Command("git", "status", "--porcelain"))
	tags, tagsErr := output(exec.Command("git", "tag", "--points-at", "HEAD", "--sort=-version:refname", "--list", "v[0-9]*"))
	unix, parseErr := strconv.ParseInt(seconds, 10, 64)
	if err := cmp.Or(sourceErr, timeErr, commitErr, changesErr, tagsErr, parseErr); err != nil {
		return nil, err
	}
	r := &release{source: source, time: time.Unix(unix, 0).UTC()}
	tag, _, _ := strings.Cut(tags, "\n")
	r.version = strings.TrimPrefix(cmp.Or(version, tag, fmt.Sprintf("0.0.0-%s.g%.12s", r.time.Format("20060102150405"), commit)), "v")
	if !versionPattern.MatchString(r.version) {
		return nil, fmt.Errorf("the version %q is not like 1.2.3 or 1.2.3-rc.1", r.version)
	}
	if changes != "" {
		fmt.Fprintln(os.Stderr, "release: the checkout has uncommitted changes, so nobody else can rebuild this")
	}
	return r, nil
}

// publish writes one file of the release, and notes its checksum.
func (r *release) publish(name string, data []byte) error {
	path := filepath.Join(r.out, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	r.checksums = append(r.checksums, fmt.Sprintf("%x  %s\n", sha256.Sum256(data), name))
	fmt.Println(path)
	return os.WriteFile(path, data, 0o644)
}

// output runs a command, and returns what it printed without the last newline.
func output(cmd *exec.Cmd) (string, error) {
	printed, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %w\n%s", cmd, err, exit.Stderr)
	}
	return strings.TrimSuffix(string(printed), "\n"), err
}
