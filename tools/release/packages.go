package main

import (
	"archive/tar"
	"bytes"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strconv"

	"github.com/goreleaser/nfpm/v2"
	"github.com/goreleaser/nfpm/v2/deb"
	debfiles "github.com/goreleaser/nfpm/v2/files"
)

// writeTarball lists no directories, so that unpacking it in a prefix leaves their owners and modes alone.
func (r *release) writeTarball(arch string, files []file) error {
	top := fmt.Sprintf("stint_%s_linux_%s", r.version, arch)
	var plain bytes.Buffer
	archive := tar.NewWriter(&plain)
	for _, f := range files {
		err := archive.WriteHeader(&tar.Header{
			Name: path.Join(top, f.name), Mode: int64(f.mode), Size: int64(len(f.data)), ModTime: r.time, Uname: "root", Gname: "root",
		})
		if err == nil {
			_, err = archive.Write(f.data)
		}
		if err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return r.publish(top+".tar.gz", gzipped(plain.Bytes()))
}

// writeDeb makes a package with no scripts: installing it starts, stops and restarts nothing.
func (r *release) writeDeb(arch string, files []file) error {
	info := nfpm.WithDefaults(&nfpm.Info{
		Name: "stint", Arch: arch, Version: r.version, MTime: r.time,
		Section: "utils", Priority: "optional", Maintainer: "The Stint project",
		Description: "Durable job service that can explain itself\nIt queues and runs commands and other jobs: one binary, and no database.",
	})
	for i, f := range files {
		staged := filepath.Join(r.scratch, strconv.Itoa(i))
		if err := os.WriteFile(staged, f.data, 0o600); err != nil {
			return err
		}
		info.Contents = append(info.Contents, &debfiles.Content{
			Source: staged, Destination: path.Join("/usr", f.name), FileInfo: &debfiles.ContentFileInfo{Mode: f.mode, MTime: r.time},
		})
	}
	info.DisableGlobbing = true
	var data bytes.Buffer
	if err := deb.Default.Package(info, &data); err != nil {
		return err
	}
	return r.publish(fmt.Sprintf("stint_%s_%s.deb", r.version, arch), data.Bytes())
}
