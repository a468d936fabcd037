package service

import (
	"debug/elf"
	"encoding/hex"
	"sync"
)

// Build returns the running binary's GNU build id, which debuggers use to find its symbols.
var Build = sync.OnceValue(func() string {
	const noteHeader = 16
	binary, err := elf.Open("/proc/self/exe")
	if err != nil {
		return "unknown"
	}
	defer binary.Close()
	if section := binary.Section(".note.gnu.build-id"); section != nil {
		if note, err := section.Data(); err == nil && len(note) > noteHeader {
			return hex.EncodeToString(note[noteHeader:])
		}
	}
	return "unknown"
})
