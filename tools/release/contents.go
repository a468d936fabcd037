package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"
)

// file is one file of a package. Its name is from the prefix: /usr, or /usr/local.
type file struct {
	name string
	data []byte
	mode fs.FileMode
}

// commonFiles returns what every architecture's packages hold.
func (r *release) commonFiles() ([]file, error) {
	files, err := r.generatedFiles()
	if err != nil {
		return nil, err
	}
	tracked := exec.Command("git", "ls-files", "-z", "README.md", "docs", "tools/release/systemd")
	tracked.Dir = r.source
	names, err := output(tracked)
	if err != nil {
		return nil, err
	}
	for name := range strings.SplitSeq(strings.TrimSuffix(names, "\x00"), "\x00") {
		data, err := os.ReadFile(filepath.Join(r.source, name))
		if err != nil {
			return nil, err
		}
		place := path.Join("share/doc/stint", name)
		if unit, isUnit := strings.CutPrefix(name, "tools/release/"); isUnit {
			place = path.Join("lib", unit)
		}
		files = append(files, file{place, data, 0o644})
	}
	return files, nil
}

// generatedFiles has stint itself write its completions and man pages.
func (r *release) generatedFiles() (files []file, err error) {
	binary, err := r.build(runtime.GOARCH, "manpages", "-s -w")
	if err != nil {
		return nil, err
	}
	stint := func(args ...string) (string, error) {
		cmd := exec.Command(binary, args...)
		cmd.Env = []string{"TZ=UTC", fmt.Sprint("SOURCE_DATE_EPOCH=", r.time.Unix())}
		return output(cmd)
	}
	for _, shell := range []struct{ name, place string }{
		{"bash", "share/bash-completion/completions/stint"},
		{"fish", "share/fish/vendor_completions.d/stint.fish"},
		{"zsh", "share/zsh/vendor-completions/_stint"},
	} {
		script, err := stint("completion", shell.name)
		if err != nil {
			return nil, err
		}
		files = append(files, file{shell.place, []byte(script + "\n"), 0o644})
	}
	if _, err := stint("manpages", r.scratch); err != nil {
		return nil, err
	}
	pages, err := fs.Glob(os.DirFS(r.scratch), "*.1")
	for _, page := range pages {
		text, err := os.ReadFile(filepath.Join(r.scratch, page))
		if err != nil {
			return nil, err
		}
		files = append(files, file{"share/man/man1/" + page + ".gz", gzipped(text), 0o644})
	}
	return files, err
}

func gzipped(data []byte) []byte {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write(data) // a buffer takes all
	_ = packer.Close()
	return packed.Bytes()
}
