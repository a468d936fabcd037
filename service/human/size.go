package human

import (
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
)

// ParseSize reads a number of bytes. KiB, MiB and GiB, and a bare K, M or G as systemd and
// Docker take them, are powers of 1024. KB, MB and GB are powers of 1000.
func ParseSize(text string) (int64, error) {
	size := strings.ToLower(strings.TrimSpace(text))
	if strings.Contains(size, ",") {
		return 0, fmt.Errorf("the comma in %.60q is ambiguous: leave it out, or write a decimal point", text)
	}
	if strings.TrimRight(size, "kmgt") != size {
		size += "ib"
	}
	n, err := humanize.ParseBytes(size)
	if err != nil || n > math.MaxInt64 {
		return 0, fmt.Errorf("%.60q is not a size such as 4096, 512M or 2GiB", text)
	}
	return int64(n), nil
}

// Size writes a number of bytes roughly: 12 B, 1.5 KiB, 20 GiB.
func Size(bytes int64) string {
	return strings.Replace(humanize.IBytes(uint64(max(bytes, 0))), ".0 ", " ", 1)
}

// Number writes n with its thousands apart: 12,345.
func Number(n int) string { return humanize.Comma(int64(n)) }

// Count writes a number of things whose plural takes an s: "1 job", "12,345 jobs".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}
