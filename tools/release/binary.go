package main

import (
	"bytes"
	"debug/elf"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// buildEnvironment overrides whatever of the caller's would change the bytes. An empty
// value would let `go env -w` settings through.
var buildEnvironment = []string{
	"CGO_ENABLED=0", "GOOS=linux", "GOAMD64=v1", "GOARM64=v8.0", "GOFIPS140=off", "GOWORK=off", "GOFLAGS=-mod=readonly",
}

// build compiles stint to a scratch file. Builds differ only in the last step, so they share Go's cache.
func (r *release) build(arch, tags, ldflags string) (path string, err error) {
	path = filepath.Join(r.scratch, "stint")
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-tags", tags,
		"-ldflags", "-X main.release="+r.version+" "+ldflags, "-o", path, "./tools/stint")
	build.Dir, build.Env = r.source, append(append(os.Environ(), buildEnvironment...), "GOARCH="+arch)
	_, err = output(build)
	return path, err
}

// linked is a binary, as bytes and parsed.
type linked struct {
	data []byte
	*elf.File
}

func (r *release) link(arch, ldflags string) (binary linked, err error) {
	path, err := r.build(arch, "", ldflags)
	if err == nil {
		binary.data, err = os.ReadFile(path)
	}
	if err == nil {
		binary.File, err = elf.NewFile(bytes.NewReader(binary.data))
	}
	return binary, err
}

// buildBinary publishes the binary with its symbols, in the layout that debuggers search, and
// returns it without them. Linking twice needs no strip for a foreign architecture.
func (r *release) buildBinary(arch string) ([]byte, error) {
	full, err := r.link(arch, "")
	if err != nil {
		return nil, err
	}
	id, err := buildID(full.File)
	if err != nil {
		return nil, err
	}
	shipped, err := r.link(arch, "-s -w -B 0x"+id)
	if err != nil {
		return nil, err
	}
	if err := sameProgram(shipped.File, full.File); err != nil {
		return nil, fmt.Errorf("the symbols would not fit the %s binary: %w", arch, err)
	}
	return shipped.data, r.publish(symbolsName(id), full.data)
}

func symbolsName(id string) string { return "symbols/.build-id/" + id[:2] + "/" + id[2:] + ".debug" }

func buildID(binary *elf.File) (string, error) {
	const noteHeader = 16
	section := binary.Section(".note.gnu.build-id")
	if section == nil || section.Size <= noteHeader {
		return "", errors.New("the binary has no build id")
	}
	note, err := section.Data()
	if err != nil {
		return "", err
	}
	return hex.EncodeToString(note[noteHeader:]), nil
}

// sameProgram checks that two binaries load the same bytes at the same addresses.
func sameProgram(a, b *elf.File) error {
	for _, section := range a.Sections {
		// Go's own build id covers the linker's flags.
		if section.Flags&elf.SHF_ALLOC == 0 || section.Type == elf.SHT_NOBITS || section.Name == ".note.go.buildid" {
			continue
		}
		other := b.Section(section.Name)
		if other == nil || other.Addr != section.Addr {
			return fmt.Errorf("the section %s has moved", section.Name)
		}
		ours, err := section.Data()
		theirs, otherErr := other.Data()
		if err := errors.Join(err, otherErr); err != nil {
			return err
		}
		if !bytes.Equal(ours, theirs) {
			return fmt.Errorf("the section %s differs", section.Name)
		}
	}
	return nil
}
