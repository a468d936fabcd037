package human

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// IsControl reports whether a terminal would act on r, or let it reorder or break a line, rather than show it.
func IsControl(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Safe makes text from a job fit for one line of a terminal. Control characters, C1 and
// bidirectional ones included, and bytes that are not UTF-8 become escapes such as \n and \x1b.
func Safe(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, IsControl) {
		return text
	}
	var safe strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		piece := text[:size]
		if IsControl(r) || r == utf8.RuneError && size == 1 {
			piece = strings.Trim(strconv.QuoteToASCII(piece), `"`)
		}
		safe.WriteString(piece)
		text = text[size:]
	}
	return safe.String()
}

// Quote writes one argument so that a shell reads it back byte for byte. The result is Safe.
func Quote(arg string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-+=.,/:@%", r)
	}
	switch {
	case arg != "" && !strings.ContainsFunc(arg, special):
		return arg
	case Safe(arg) == arg:
		return "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
	}
	return "$'" + Safe(strings.ReplaceAll(strings.ReplaceAll(arg, `\`, `\\`), "'", `\'`)) + "'"
}

// Argv writes a command as it would be typed. The result is Safe.
func Argv(argv []string) string {
	words := make([]string, len(argv))
	for i, arg := range argv {
		words[i] = Quote(arg)
	}
	return strings.Join(words, " ")
}
