package inspect

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/stint/stint/service/human"
)

func clock(t time.Time) string { return human.Time(t) }

// list joins words as a sentence does: "a, b and c".
func list(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " and " + words[len(words)-1]
}

func times(n int) string {
	switch n {
	case 1:
		return "once"
	case 2:
		return "twice"
	}
	return fmt.Sprintf("%d times", n)
}

// JobList names a few jobs, and counts the rest: "jobs 1, 2 and 3".
func JobList(ids []uint64) string {
	const named = 8
	var words []string
	for _, id := range ids[:min(len(ids), named)] {
		words = append(words, strconv.FormatUint(id, 10))
	}
	if len(ids) > named {
		words = append(words, human.Number(len(ids)-named)+" more")
	}
	if len(ids) == 1 {
		return "job " + words[0]
	}
	return "jobs " + list(words)
}
