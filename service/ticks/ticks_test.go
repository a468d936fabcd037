package ticks_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stint/stint/service/ticks"
)

func TestTicks(t *testing.T) {
	const newYork, layout = "America/New_York", "2006-01-02T15:04Z07:00"
	for _, c := range []struct{ expr, zone, times string }{ // a start, then the ticks after it
		{"30 2 * * *", newYork, "2027-03-13T00:00-05:00 2027-03-13T02:30-05:00 2027-03-14T03:00-04:00 2027-03-15T02:30-04:00"},
		{"30 1 * * *", newYork, "2027-03-13T02:00-05:00 2027-03-14T01:30-05:00 2027-03-15T01:30-04:00"},
		{"30 2 * * *", newYork, "2027-11-06T03:00-04:00 2027-11-07T02:30-05:00 2027-11-08T02:30-05:00"},
		{"30 1 * * *", newYork, "2027-11-06T03:00-04:00 2027-11-07T01:30-04:00 2027-11-08T01:30-05:00"},
		{"30 1 * * *", newYork, "2027-11-07T01:10-05:00 2027-11-08T01:30-05:00"},
		{"30 * * * *", newYork, "2027-11-07T01:00-04:00 2027-11-07T01:30-04:00 2027-11-07T01:30-05:00 2027-11-07T02:30-05:00"},
		{"30 * * * *", newYork, "2027-03-14T01:00-05:00 2027-03-14T01:30-05:00 2027-03-14T03:30-04:00"},
		{"0 12 * * *", newYork, "2040-12-30T13:00-05:00 2040-12-31T12:00-05:00 2041-01-01T12:00-05:00"},
		{" @Daily\r\n", "", "2027-01-01T00:00Z 2027-01-02T00:00Z"},
		{"0 0 * * 7", "", "2027-01-01T00:00Z 2027-01-03T00:00Z 2027-01-10T00:00Z"},
		{"0 0 * * 6-7", "", "2027-01-01T00:00Z 2027-01-02T00:00Z 2027-01-03T00:00Z 2027-01-09T00:00Z"},
		{"0 0 * JAN Sat-SUN", "", "2027-01-01T00:00Z 2027-01-02T00:00Z 2027-01-03T00:00Z 2027-01-09T00:00Z"},
		{"0 0 * * 4-7/2", "", "2027-01-01T00:00Z 2027-01-02T00:00Z 2027-01-07T00:00Z"},
		{"0 0 5 * mon", "", "2027-01-01T00:00Z 2027-01-04T00:00Z 2027-01-05T00:00Z 2027-01-11T00:00Z"},
		{"0 0 29 2 *", "", "2096-03-01T00:00Z 2104-02-29T00:00Z"},
	} {
		cron, err := ticks.Parse(c.expr, c.zone)
		if err != nil {
			t.Fatal(err)
		}
		times := strings.Fields(c.times)
		at, err := time.Parse(layout, times[0])
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range times[1:] {
			if at = cron.Next(at); at.Format(layout) != want {
				t.Errorf("%q: got %s, want %s", c.expr, at.Format(layout), want)
			}
		}
	}
}

func TestAFixedHourFiresOnEveryDayOfAYear(t *testing.T) {
	for _, zone := range []string{"America/New_York", "Europe/London", "Australia/Lord_Howe", "America/Santiago"} {
		for _, expr := range []string{"0 0 * * *", "30 1 * * *", "0 2 * * *", "15 2 * * *", "30 23 * * *"} {
			cron, err := ticks.Parse(expr, zone)
			if err != nil || !cron.FixedHour() {
				t.Fatalf("%q: %v", expr, err)
			}
			at := cron.Next(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))
			for range 365 {
				next := cron.Next(at)
				if next.YearDay() != at.YearDay()%365+1 {
					t.Fatalf("%q in %s: %s follows %s", expr, zone, next, at)
				}
				at = next
			}
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for _, c := range [][3]string{
		{"61 * * * *", "", `minute "61"`},
		{"* 24 * * *", "", `hour "24"`},
		{"* *-5 * * *", "", `hour "*-5"`},
		{"* * , * *", "", `day of month ","`},
		{"* * * smarch *", "", `month "smarch"`},
		{"* * * * 8", "", `day of week "8"`},
		{"* * * * 1-7/0", "", `day of week "1-7/0"`},
		{"* * * *", "", "4 fields"},
		{"", "", "0 fields"},
		{"@reboot", "", "@reboot"},
		{"0 0 30 feb *", "", "never fires"},
		{"@daily", "Mars/Olympus", "Mars/Olympus"},
		{"@daily", "Local", "Local"},
	} {
		if _, err := ticks.Parse(c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q in %q: got %v, want a mention of %s", c[0], c[1], err, c[2])
		}
	}
}
