package eventlog

// The id file and the seal are records. Integers are little-endian.
//
//	record:  magic (4) | u32 format version | log id (16) | fields | u32 CRC32C of all before it
//	id:      magic "STID", no fields
//	seal:    magic "STSL", u64 fields: first index, first sequence number,
//	         next index, next sequence number, segments;
//	         then for each pack: first, last, generation, bytes

import (
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/stint/stint/eventlog/crashpoint"
	"github.com/stint/stint/eventlog/disk"
)

const (
	idFile, idMagic     = "id", "STID"
	sealFile, sealMagic = "seal", "STSL"
	recordOverhead      = 28
	sealFields          = 5
	packFields          = 4
)

// castagnoli is made on first use, because a short-lived command would notice the cost.
var castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

// logID is random, so that bytes from another log never pass this one's checksums.
type logID [16]byte

// A checksum is CRC32C after some bytes: at first, those of the log's id.
type checksum uint32

func (id logID) checksum() checksum   { return checksum(crc32.Checksum(id[:], castagnoli())) }
func (c checksum) of(p []byte) uint32 { return crc32.Update(uint32(c), castagnoli(), p) }

func encodeRecord(magic string, id logID, fields ...uint64) []byte {
	p := append(le.AppendUint32([]byte(magic), FormatVersion), id[:]...)
	for _, field := range fields {
		p = le.AppendUint64(p, field)
	}
	return le.AppendUint32(p, crc32.Checksum(p, castagnoli()))
}

func parseRecord(path string, offset int64, magic string, p []byte) (id logID, fields []uint64, err error) {
	end := len(p) - 4
	if len(p) < recordOverhead || string(p[:4]) != magic || le.Uint32(p[end:]) != crc32.Checksum(p[:end], castagnoli()) {
		return id, nil, damaged(path, offset, "the checksum does not match")
	}
	for rest := p[24:end]; len(rest) >= 8; rest = rest[8:] {
		fields = append(fields, le.Uint64(rest))
	}
	return logID(p[8:24]), fields, checkVersion(path, le.Uint32(p[4:]))
}

// openKept opens a file that must exist.
func openKept(path string) (*os.File, error) {
	f, err := disk.Open(path, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, missing(path)
	}
	return f, err
}

func missing(path string) error { return damaged(path, 0, "the file is missing") }

// readKept fills p from a file that must hold those bytes.
func readKept(f *os.File, p []byte, offset int64) error {
	n, err := f.ReadAt(p, offset)
	if errors.Is(err, io.EOF) {
		return damaged(f.Name(), offset+int64(n), "the file is cut short")
	}
	return err
}

// closeRead closes a descriptor that wrote nothing, so its error says nothing.
func closeRead(f *os.File) { _ = f.Close() }

func readRecord(path, magic string) (logID, []uint64, error) {
	f, err := openKept(path)
	if err != nil {
		return logID{}, nil, err
	}
	defer closeRead(f)
	p, err := io.ReadAll(f)
	if err != nil {
		return logID{}, nil, err
	}
	return parseRecord(path, 0, magic, p)
}

// A seal says what the directory must hold at the least.
type seal struct {
	first    position // where the oldest kept segment begins
	next     position // every commit before this one was durable
	segments int      // how many segments hold the commits from first to next
	packs    []packName
}

func readSeal(dir string) (logID, seal, error) {
	path := filepath.Join(dir, sealFile)
	id, f, err := readRecord(path, sealMagic)
	if err != nil {
		return id, seal{}, err
	}
	if len(f) < sealFields || (len(f)-sealFields)%packFields != 0 {
		return id, seal{}, damaged(path, 0, "the seal has %d fields", len(f))
	}
	s := seal{first: position{f[0], f[1]}, next: position{f[2], f[3]}, segments: int(f[4])}
	for f = f[sealFields:]; len(f) > 0; f = f[packFields:] {
		s.packs = append(s.packs, packName{f[0], f[1], f[2], int64(f[3])})
	}
	return id, s, nil
}

func (s seal) write(dir string, id logID) error { return s.writeAs(FormatVersion, dir, id) }

func (s seal) writeAs(format uint32, dir string, id logID) error {
	fields := []uint64{s.first.index, s.first.seq, s.next.index, s.next.seq, uint64(s.segments)}
	for _, p := range s.packs {
		fields = append(fields, p.first, p.last, p.generation, uint64(p.bytes))
	}
	crashpoint.Hit("seal.before-write")
	return disk.WriteFile(filepath.Join(dir, sealFile), withFormat(encodeRecord(sealMagic, id, fields...), format),
		func() { crashpoint.Hit("seal.before-rename") },
		func() { crashpoint.Hit("seal.before-dir-sync") })
}
