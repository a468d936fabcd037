package diagnosis

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/stint/stint/service/protocol"
)

// archiveBytes leaves a frame room for the archive's directory, and the list of what is missing.
const archiveBytes = protocol.MaxFrame - 1<<20

// A part writes one file of a bundle.
type part func(out *bytes.Buffer) error

// archive is a zip file that fits a frame. A part that fails or does not fit costs no other.
type archive struct {
	data    bytes.Buffer
	zip     *zip.Writer
	missing []string
}

func newArchive() *archive {
	a := new(archive)
	a.zip = zip.NewWriter(&a.data)
	return a
}

func (a *archive) add(name string, write part) {
	if err := a.try(name, write); err != nil {
		a.missing = append(a.missing, fmt.Sprintf("%s: %v", name, err))
	}
}

func (a *archive) try(name string, write part) error {
	var plain, packed bytes.Buffer
	if err := write(&plain); err != nil {
		return err
	}
	packer, _ := flate.NewWriter(&packed, flate.BestSpeed) // the level is valid, and a buffer takes all
	_, _ = packer.Write(plain.Bytes())
	_ = packer.Close()
	if a.data.Len()+packed.Len() > archiveBytes {
		return fmt.Errorf("its %d bytes do not fit a bundle", plain.Len())
	}
	header := &zip.FileHeader{
		Name: name, Method: zip.Deflate, CRC32: crc32.ChecksumIEEE(plain.Bytes()),
		CompressedSize64: uint64(packed.Len()), UncompressedSize64: uint64(plain.Len()),
	}
	header.SetMode(0o600)
	header.SetModTime(time.Now()) //nolint:staticcheck // CreateRaw does not read Modified
	file, err := a.zip.CreateRaw(header)
	if err == nil {
		_, err = packed.WriteTo(file)
	}
	return err
}

func (a *archive) finish() (*protocol.Bundle, error) {
	err := a.zip.Close()
	return &protocol.Bundle{Zip: a.data.Bytes(), Missing: a.missing}, err
}
