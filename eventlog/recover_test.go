package eventlog

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// crashed is a directory as a killed writer leaves it: six commits of two events in
// one segment, of which the seal covers three.
type crashed struct {
	files  image
	starts []int // of each commit, and then the end
	id     logID
}

var firstSegment = segmentName(1)

func crash(t *testing.T) crashed {
	t.Helper()
	dir := t.TempDir()
	l := open(t, dir, 0)
	c := crashed{starts: []int{0}, id: l.id}
	var seal []byte
	for i := range 6 {
		fill(t, l, 1, 2)
		c.starts = append(c.starts, int(l.current().tailBytes))
		if i == 2 {
			must(t, l.sealProgress())
			seal = readImage(t, dir)[sealFile]
		}
	}
	must(t, l.Close())
	c.files = readImage(t, dir)
	c.files[sealFile] = seal
	return c
}

// refused checks that recovery fails with damage at this place and changes nothing.
func refused(t *testing.T, files image, file string, offset int) {
	t.Helper()
	dir := files.write(t)
	_, err := tryOpen(dir, 0)
	damage, ok := errors.AsType[*DamageError](err)
	if !ok || !errors.Is(err, ErrDamaged) || damage.File != filepath.Join(dir, file) || damage.Offset != int64(offset) {
		t.Fatalf("got %v, want damage in %s at %d", err, file, offset)
	}
	for _, part := range []string{damage.File, fmt.Sprint("offset ", offset), "stint repair"} {
		if !strings.Contains(err.Error(), part) {
			t.Fatalf("%q does not name %q", err, part)
		}
	}
	if diff := cmp.Diff(files, readImage(t, dir)); diff != "" {
		t.Fatalf("the directory changed:\n%s", diff)
	}
}

// mended checks that recovery keeps these events, and that the log works on.
func mended(t *testing.T, files image, last uint64) *Torn {
	t.Helper()
	dir := files.write(t)
	l := open(t, dir, 0)
	if l.LastSeq() != last {
		t.Fatalf("the log ends at %d, want %d", l.LastSeq(), last)
	}
	fill(t, l, 1, 1)
	must(t, l.Close())
	again := open(t, dir, 0)
	if again.LastSeq() != last+1 || again.Torn() != nil {
		t.Fatalf("after mending, the log ends at %d with %+v", again.LastSeq(), again.Torn())
	}
	must(t, again.Close())
	return l.Torn()
}

func TestRecoveryTornWriteIsSavedAsideAndCut(t *testing.T) {
	c := crash(t)
	whole, start := c.files[firstSegment], c.starts[5]
	for cut := start + 1; cut < len(whole); cut += 7 {
		c.files[firstSegment] = whole[:cut]
		torn := mended(t, c.files, 10)
		if torn == nil || torn.Offset != int64(start) {
			t.Fatalf("cut at %d: torn is %+v", cut, torn)
		}
		saved, err := os.ReadFile(torn.SavedAs)
		must(t, err)
		if !bytes.Equal(saved, bytes.TrimRight(whole[start:cut], "\x00")) {
			t.Fatalf("cut at %d: saved %q", cut, saved)
		}
	}
}

func TestRecoveryTornWriteThatLostItsBeginning(t *testing.T) {
	for _, lost := range []int{1, 20, 50} {
		c := crash(t)
		clear(c.files[firstSegment][c.starts[5]:][:lost])
		if mended(t, c.files, 10) == nil {
			t.Fatalf("%d zeroed bytes went unnoticed", lost)
		}
	}
}

func TestRecoveryZerosAfterTheLastCommitAreNoEvents(t *testing.T) {
	c := crash(t)
	c.files[firstSegment] = append(c.files[firstSegment], make([]byte, 4096)...)
	if torn := mended(t, c.files, 12); torn != nil {
		t.Fatalf("unused space was called torn: %+v", torn)
	}
}

func TestRecoveryPayloadThatHoldsALogIsNoCommit(t *testing.T) {
	c, other := crash(t), crash(t)
	c.files[firstSegment] = c.files[firstSegment][:c.starts[3]]
	var b Batch
	b.Append(slices.Concat(other.files[firstSegment], c.files[firstSegment], []byte("the end")))
	h, entry := b.encode(c.id.checksum(), position{4, 7})
	c.files[firstSegment] = slices.Concat(c.files[firstSegment], h.appendFraming(nil, c.id.checksum()), entry[headerBytes:len(entry)-1])
	if mended(t, c.files, 6) == nil {
		t.Fatal("no torn write was found")
	}
}

func TestRecoveryDamageAtTheSealIsRefused(t *testing.T) {
	c := crash(t)
	c.files[firstSegment] = c.files[firstSegment][:c.starts[3]]
	c.files[firstSegment][c.starts[3]-1] ^= 1
	refused(t, c.files, firstSegment, c.starts[2])
}

func TestRecoveryDamageFollowedByAValidCommitIsRefused(t *testing.T) {
	for _, at := range []int{0, 30, 50} { // wal's length, the header's, the body
		c := crash(t)
		c.files[firstSegment][c.starts[4]+at] ^= 0x40
		refused(t, c.files, firstSegment, c.starts[4])
	}
}

func TestRecoveryGapIsRefused(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir, 1)
	fill(t, l, 5, 1)
	must(t, l.Close())
	files := readImage(t, dir)
	delete(files, segmentName(3))
	refused(t, files, segmentName(2), len(files[segmentName(2)]))
	if _, err := Open(files.write(t), Options{}, func(*Reader) error { return nil }); !errors.Is(err, ErrDamaged) {
		t.Fatalf("a gap in what replay does not read: %v", err)
	}
	delete(files, firstSegment)
	refused(t, files, firstSegment, 0)
}

func TestRecoveryLogThatEndsBeforeTheSealIsRefused(t *testing.T) {
	c := crash(t)
	for _, commits := range []int{2, 0} {
		c.files[firstSegment] = c.files[firstSegment][:c.starts[commits]]
		refused(t, c.files, firstSegment, c.starts[commits])
	}
	delete(c.files, firstSegment)
	refused(t, c.files, firstSegment, 0)
}

func TestRecoveryLogThatEndsBeforeASnapshotIsRefused(t *testing.T) {
	c := crash(t)
	dir := c.files.write(t)
	l := open(t, dir, 0)
	snapshot(t, l, "state")
	must(t, l.Close())
	files := readImage(t, dir)
	files[sealFile], files[firstSegment] = c.files[sealFile], files[firstSegment][:c.starts[5]]
	refused(t, files, firstSegment, c.starts[5])
}

func TestRecoveryMissingSealOrIDIsRefused(t *testing.T) {
	for _, name := range []string{sealFile, idFile} {
		c := crash(t)
		delete(c.files, name)
		refused(t, c.files, name, 0)
	}
}

func TestRecoveryLeftoverOfAWalTruncationIsRefused(t *testing.T) {
	c := crash(t)
	c.files[segmentName(4)+".START"] = []byte{}
	refused(t, c.files, segmentName(4)+".START", 0)
}

func TestRecoveryNewerFormatIsRefusedByName(t *testing.T) {
	newerRecord := func(name string) func(crashed) {
		return func(c crashed) {
			p := c.files[name]
			le.PutUint32(p[4:], FormatVersion+1)
			le.PutUint32(p[len(p)-4:], crc32.Checksum(p[:len(p)-4], castagnoli()))
		}
	}
	for name, raise := range map[string]func(crashed){
		"id": newerRecord(idFile), "seal": newerRecord(sealFile),
		"last commit": func(c crashed) {
			h := header{position: position{7, 13}, version: FormatVersion + 1}
			c.files[firstSegment] = h.appendFraming(c.files[firstSegment], c.id.checksum())
		},
	} {
		c := crash(t)
		raise(c)
		dir := c.files.write(t)
		_, err := tryOpen(dir, 0)
		_, readErr := OpenReader(dir)
		if !errors.Is(err, ErrNewerFormat) || !errors.Is(readErr, ErrNewerFormat) || !cmp.Equal(c.files, readImage(t, dir)) {
			t.Errorf("a newer %s: %v; %v", name, err, readErr)
		}
	}
}

func TestRecoveryAlwaysWritesTheLastCommitAgain(t *testing.T) {
	c := crash(t)
	dir := c.files.write(t)
	path := filepath.Join(dir, firstSegment)
	must(t, os.Chtimes(path, someTime, someTime))
	open(t, dir, 0)
	info, err := os.Stat(path)
	must(t, err)
	data, err := os.ReadFile(path)
	must(t, err)
	if info.ModTime().Equal(someTime) || !bytes.Equal(data, c.files[firstSegment]) {
		t.Fatalf("the segment was last written at %s, and has %d bytes", info.ModTime(), len(data))
	}
}

func TestRecoveryChangesNothingIfReplayFails(t *testing.T) {
	c := crash(t)
	c.files[firstSegment] = c.files[firstSegment][:c.starts[5]+9]
	dir := c.files.write(t)
	if _, err := Open(dir, Options{}, func(*Reader) error { return fs.ErrInvalid }); !errors.Is(err, fs.ErrInvalid) {
		t.Fatal(err)
	}
	if diff := cmp.Diff(c.files, readImage(t, dir)); diff != "" {
		t.Fatal(diff)
	}
	open(t, dir, 0) // the lock was released
}

func TestRecoveryFinishesACreationThatWasCutShort(t *testing.T) {
	id := crash(t).files[idFile]
	for _, files := range []image{{idFile + ".tmp": id[:5]}, {idFile: id}, {idFile: id, firstSegment: nil}} {
		if _, err := OpenReader(files.write(t)); !errors.Is(err, ErrNoLog) {
			t.Fatal(err)
		}
		mended(t, files, 0)
	}
}
