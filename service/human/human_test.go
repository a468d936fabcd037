package human

import (
	"os/exec"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "2h": 2 * time.Hour, "1d": Day, "1w": Week, "1h30m": 90 * time.Minute,
		"1H30M": 90 * time.Minute, " 1h 30min ": 90 * time.Minute, "1.5d": 36 * time.Hour, "2 weeks": 2 * Week,
		"250ms": 250 * time.Millisecond, "0": 0, "45": 45 * time.Second, "0.1": 100 * time.Millisecond,
	} {
		if got, err := ParseDuration(text); err != nil || got != want {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
	for text, cause := range map[string]string{
		"": "not a duration", "soon": "not a duration", "1h30": "not a duration", "1 000s": "not a duration", "1,5h": "not a duration",
		"1y": "not a duration", "1e3s": "not a duration", "-5m": "negative", "3M": "ambiguous", "99999999w": "too long",
	} {
		if got, err := ParseDuration(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, %v; want an error with %q", text, got, err, cause)
		}
	}
}

func TestAWrittenDurationReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := time.Duration(rapid.Int64Range(0, int64(5000*Week)).Draw(t, "d"))
		if got, err := ParseDuration(Duration(d)); err != nil || got != d {
			t.Fatalf("%s reads as %v, %v", Duration(d), got, err)
		}
	})
}

func newYorkNoon(t *testing.T) time.Time {
	zone, err := time.LoadLocation("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	return time.Date(2030, 1, 15, 12, 0, 0, 0, zone)
}

func TestTimes(t *testing.T) {
	now := newYorkNoon(t)
	for want, spellings := range map[string][]string{
		"2030-01-31T22:30:00Z": {
			"2030-01-31 17:30", "2030-01-31T17:30:00", "2030-01-31t22:30:00z", "2030-01-31T22:30Z", "2030-01-31 22:30 UTC",
			"2030-01-31T23:30:00+01:00", "2030-01-31 23:30:00 +0100", "2030-01-31 17:30:00-05", "2030-02-01 04:00 UTC+5:30",
			"2030-01-31 23:30 Europe/Paris", "2030-01-31 17:30:00 -0500 EST", "2030/1/31 5:30pm", "31/01/2030 17:30", "1/31/2030 5:30 PM",
			"31.01.2030 17:30", "31 Jan 2030 17:30", "January 31st, 2030 at 5:30 pm", "Thu, 31 Jan 2030 22:30:00 GMT",
			"Thu Jan 31 17:30:00 EST 2030", "Thu Jan 31 17:30:00 2030", " 2030-01-31   17:30 ", "@1896129000",
		},
		"2030-01-31T22:30:00.25Z": {"2030-01-31T22:30:00.250Z", "2030-01-31 17:30:00,25"},
		"2030-02-02T05:00:00Z":    {"2030-02-02", "02/02/2030", "2 February 2030"},
		"2030-01-15T22:00:00Z":    {"17:00", "5pm", "today 17:00", "5h", "in 5 hours"},
		"2030-01-16T14:00:00Z":    {"09:00", "Tomorrow 9am", "9am tomorrow", "tomorrow at 9:00"},
		"2030-11-03T05:30:00Z":    {"2030-11-03 01:30 EDT", "2030-11-03 01:30-04:00"},
	} {
		for _, text := range spellings {
			moment, err := ParseMoment(text, now, Future)
			if got := moment.Instant(now, Future).UTC().Format(time.RFC3339Nano); err != nil || got != want {
				t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
			}
		}
	}
	for text, want := range map[string]string{"17:00": "14 17:00", "09:00": "15 09:00", "2h": "15 10:00", "2 hours ago": "15 10:00", "yesterday": "14 00:00"} {
		moment, err := ParseMoment(text, now, Past)
		if got := moment.Instant(now, Past).Format("2 15:04"); err != nil || got != want {
			t.Errorf("%q in the past: got %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestTimesThatCannotBePlacedAreRefusedByName(t *testing.T) {
	for text, cause := range map[string]string{
		"01/02/2030": "2030-02-01 or 2030-01-02", "2030-11-03 01:30": "add -04:00 or -05:00", "2030-03-10 02:30": "does not exist",
		"2030-01-31 17:30 CST": "ambiguous", "20300131": "ambiguous", "0200": "ambiguous", "2030-02-30": "or give a time", "25:00": "no such time",
		"13pm": "no such time", "31/01/30": "or give a time", "1901-01-01": "outside", "17:30 Mars/Olympus": "Mars", "": "or give a time", "-5m": "negative",
	} {
		if got, err := ParseMoment(text, newYorkNoon(t), Future); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, %v; want an error with %q", text, got, err, cause)
		}
	}
}

func TestSizesAndRates(t *testing.T) {
	for text, want := range map[string]int64{"0": 0, "4096": 4096, "512M": 512 << 20, "2GiB": 2 << 30, "1.5 k": 1536, "10MB": 10_000_000} {
		if got, err := ParseSize(text); err != nil || got != want {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "-1", "1,5G", "big", "9EiB", "m"} {
		if got, err := ParseSize(text); err == nil {
			t.Errorf("%q read as the size %d", text, got)
		}
	}
	for text, want := range map[string]time.Duration{"10/s": time.Second, "10": time.Second, "10/5m": 5 * time.Minute, "10 / hour": time.Hour} {
		if n, per, err := ParseRate(text); err != nil || n != 10 || per != want {
			t.Errorf("%q: got %d/%v, %v", text, n, per, err)
		}
	}
	for _, text := range []string{"", "10/", "/s", "-1/s", "10/0s", "0.5/s"} {
		if n, per, err := ParseRate(text); err == nil {
			t.Errorf("%q read as the rate %d/%v", text, n, per)
		}
	}
}

func TestUsers(t *testing.T) {
	for text, want := range map[string]string{"root": "uid:0", "0": "uid:0", "uid:4242": "uid:4242", "cert:build-1": "cert:build-1"} {
		if got, err := ParseIdentity(text); err != nil || got != want {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
	if got, err := ParseIdentity("no-such-user"); err == nil {
		t.Errorf("an unknown name read as %q", got)
	}
	if got := User("uid:0") + " " + User("uid:424242"); got != "root uid:424242" {
		t.Errorf("got %q", got)
	}
}

func TestSafe(t *testing.T) {
	for text, want := range map[string]string{
		"plain café 日本 \\": "plain café 日本 \\", "\x1b[2Jx\r\n\t": `\x1b[2Jx\r\n\t`, "\u009b31m": `\u009b31m`,
		"\x9b31m": `\x9b31m`, "a\u202eb\u2066": `a\u202eb\u2066`, "\x7f\u2028": `\x7f\u2028`,
	} {
		if got := Safe(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		if got := Safe(string(rapid.SliceOf(rapid.Byte()).Draw(t, "text"))); !utf8.ValidString(got) || strings.ContainsFunc(got, IsControl) {
			t.Fatalf("%q is not safe", got)
		}
	})
}

func TestAShellReadsArgvBack(t *testing.T) {
	argv := []string{"plain", "a b", "", "$HOME", "*", "it's", "~", `back\slash`, "tab\t'and\\", "\xffa", "\x1b[0m", "日本", "#"}
	out, err := exec.Command("bash", "-c", `printf '%s\0' `+Argv(argv)).Output()
	if want := strings.Join(argv, "\x00") + "\x00"; err != nil || string(out) != want {
		t.Fatalf("%s gave %q, %v", Argv(argv), out, err)
	}
}

func TestAges(t *testing.T) {
	for d, want := range map[time.Duration]string{
		0: "<1ms", 12345 * time.Microsecond: "12ms", 3240 * time.Millisecond: "3.2s", 245 * time.Second: "4m5s",
		130*time.Minute + time.Second: "2h10m", 76*time.Hour + time.Minute: "3d4h",
	} {
		if got := Age(d); got != want {
			t.Errorf("%v: got %q, want %q", d, got, want)
		}
	}
}
