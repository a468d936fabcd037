package console

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
	"github.com/stint/stint/service/stinttest"
)

// scene is a service, its console, and the page.
type scene struct {
	*tab
	service *stinttest.Service
	client  *client.Client
	close   func()
}

func TestInChromium(t *testing.T) {
	browser := startBrowser(t)
	for name, test := range map[string]func(*testing.T, scene){
		"queues, limits and schedules": testQueues, "a live list by keyboard": testList, "output, progress, cancel and retry": testRunningJob,
		"an unknown job": testUnknownJob, "job text stays text": testJobText, "the time slider": testSlider,
		"a service that stops": testOutage, "no log and a damaged log": testBadDirectories, "themes and a narrow window": testLooks,
	} {
		t.Run(name, func(t *testing.T) {
			s := stinttest.Start(t)
			link, stop := serve(t, s.Config.Dir)
			p := visit(t, browser, link)
			p.sees(".empty", "No jobs yet", "stint submit")
			test(t, scene{p, s, s.Client, stop})
		})
	}
}

func testQueues(t *testing.T, s scene) {
	must(s.client.SetQueue(t.Context(), protocol.SetQueue{Name: "email", Rate: new(600), RatePer: time.Minute, Concurrency: new(2)}))
	must(s.client.AddSchedule(t.Context(), protocol.AddSchedule{Name: "yearly", Cron: "0 3 1 7 *", Job: client.Spec{Kind: "report"}}))
	start(s.client, client.Spec{Kind: "mail", Queue: "email"}).end(protocol.OutcomeSucceeded, "")
	start(s.client, client.Spec{Kind: "print"}).end(protocol.OutcomePermanent, "no paper")
	submit(s.client, client.Spec{Kind: "print"})

	s.sees(".queues tr", "email", "600 per minute", "2 at a time")
	s.sees(".chart.throughput", "1 succeeded", "1 did not")
	s.sees(".chart.depth strong", "1")
	s.until(`['.depth .line', '.throughput path.good', '.wait path.second'].every((mark) => document.querySelector(mark).getBBox().height > 0)`)
	value[bool](s.tab, `!document.querySelector('.depth .area').focus()`)
	s.press(kb.ArrowLeft)
	s.sees(".chart.wait .cursor")
	s.press("jj" + kb.Enter)
	s.sees("h1", "email")
	s.sees(".chart.throughput", "1 succeeded", "0 did not")
	s.press("3")
	s.sees(".schedules tr", "yearly", "0 3 1 7 *", fmt.Sprint(must(s.client.Schedules(t.Context()))[0].Next[2].Year()))
}

func testList(_ *testing.T, s scene) {
	submit(s.client, client.Spec{Kind: "mail", Queue: "email"})
	submit(s.client, client.Spec{Kind: "print"})
	s.press("2")
	s.rows("2 1")
	submit(s.client, client.Spec{Kind: "mail", Queue: "email"})
	s.rows("3 2 1")
	s.press("/e")
	s.sees(".empty", "No job matches")
	s.press("mail")
	s.rows("3 1")

	// While the keyboard is in the list, its rows change but do not move.
	s.press(kb.Escape + "jj")
	submit(s.client, client.Spec{Kind: "mail", Queue: "email"})
	claim(s.client, "mail")
	s.sees(".jobs tr", "#1", "running")
	s.press(kb.Enter)
	s.sees("h1", "#1")
	s.press("g99" + kb.Enter)
	s.sees(".problem", "There is no such job")
}

func testRunningJob(t *testing.T, s scene) {
	attempt := start(s.client, client.Spec{Kind: "render"})
	must(0, attempt.Progress(t.Context(), 0.4, "frame 40"))
	must(attempt.Stdout().Write([]byte("caf\xc3")))
	s.open("jobs")
	s.sees(".jobs .progress", "40%", "frame 40")
	s.open("jobs/1")
	s.sees("#stdout", "caf")
	must(attempt.Stdout().Write([]byte("\xa9\n")))
	must(attempt.Stderr().Write([]byte("\x1b[31mcareful\x1b[0m\n")))
	s.sees("#stdout", "café\n")
	s.until(`document.querySelector('#stderr')?.textContent === 'careful\n'`)

	s.press("c")
	s.sees("dialog[open]", "This is a request")
	s.press(kb.Enter)
	s.sees(".standing", "running", "cancel requested")
	s.lacks("dialog[open]")
	attempt.end(protocol.OutcomeStopped, "")
	s.sees(".standing", "canceled")
	s.lacks(".standing .request")
	s.sees(".attempts tr", "stopped", "tester")

	s.press("r" + kb.Enter)
	s.sees("h1", "#2")
	s.sees(`.facts [data-key="Retry of"] a[href="#/jobs/1"]`)
}

func testUnknownJob(t *testing.T, s scene) {
	lost := start(s.client, client.Spec{Kind: "charge", Group: "acme"}).end(protocol.OutcomeLost, "its host went away")
	submit(s.client, client.Spec{Kind: "receipt", Group: "acme", After: []uint64{lost}})
	s.sees(".banner.unknown", "1 job is unknown")
	s.sees(".brief tr", "#1", "holds group acme")
	s.until(`document.title.startsWith('(1 unknown)')`)
	s.open("jobs/2")
	s.sees(".held", "Unknown job #1 keeps a place")
	s.sees(".parent", "#1", "unknown")
	s.do(chromedp.Click(".parent a"))
	s.sees(".story .alarming", "its host went away")

	s.press("v" + kb.ArrowDown + "\tit is in the ledger" + kb.Enter)
	s.sees(".standing", "succeeded")
	s.sees(".story", "it is in the ledger")
	s.lacks(".banner.unknown")
	if job := must(s.client.Show(t.Context(), lost)); job.History[0].Outcome != "resolved_succeeded" {
		t.Errorf("the attempt is %+v", job.History[0])
	}
}

func testJobText(t *testing.T, s scene) {
	const markup, shown = "<b class=made>bold</b> & \"so\" \u202eon", `<b class=made>bold</b> & "so" \u202eon`
	attempt := start(s.client, client.Spec{Kind: "mail", Key: markup, Label: markup, Group: markup})
	must(0, attempt.Progress(t.Context(), 0.5, markup))
	must(attempt.Stdout().Write([]byte(markup)))
	echo := must(client.Command("echo", markup))
	echo.Delay = time.Hour
	submit(s.client, echo)

	check := func(path string, selectors ...string) {
		t.Helper()
		s.open(path)
		for _, selector := range selectors {
			s.sees(selector, shown)
		}
		if value[bool](s.tab, `Boolean(document.querySelector('.made')) || document.body.textContent.includes('\u202e')`) {
			t.Errorf("the page %q took a job's text for more than text", path)
		}
	}
	check("", ".brief .progress", ".brief .what")
	check("jobs", ".jobs .tag", ".jobs .mono")
	attempt.end(protocol.OutcomePermanent, markup)
	check("jobs/1", ".story", "#stdout", `[data-key=Key]`, `[data-key=Label]`, `[data-key=Group]`)
	s.do(chromedp.Click(`[data-key=Label] a`))
	s.rows("1")
}

func testSlider(t *testing.T, s scene) {
	start(s.client, client.Spec{Kind: "mail"}).end(protocol.OutcomeLost, "")
	var events protocol.Events
	must(0, s.client.Call(t.Context(), &protocol.ReadEvents{Job: 1}, &events))
	lostAt := events.Events[len(events.Events)-1].Seq
	must(s.client.Resolve(t.Context(), 1, 1, protocol.AsFailed, "it bounced"))

	travel := func(p *tab) {
		p.open("jobs/1")
		p.sees(".standing", "failed")
		p.sees(".pin.unknown")
		p.do(chromedp.Click(".pin.unknown"))
		p.sees(".standing", "unknown")
		p.sees(".ends", fmt.Sprint("event ", lostAt))
		p.sees("button:disabled", "Resolve")
		p.press("[")
		p.sees(".standing", "running")
		p.press("2")
		p.sees(".jobs tr", "#1", "running")
		p.press("t" + kb.Home)
		p.sees(".empty", "No jobs")
		p.press(kb.End)
		p.sees(".jobs tr", "#1", "failed")
		p.lacks("body.past")
		value[bool](p, `!document.querySelector('.moment').select(), !document.querySelector('.moment').focus()`)
		p.press(fmt.Sprint(lostAt, kb.Enter))
		p.sees(".banner.unknown", "1 job was unknown")
		p.press("n")
		p.lacks("body.past")
		p.do(chromedp.Click("#slider"))
		p.until(`document.body.matches('.past') && Math.abs(document.querySelector('#slider').value - 500) < 20`)
	}
	travel(s.tab)
	must(0, s.service.Stop())
	link, _ := serve(t, copyOf(t, s.service.Config.Dir))
	copied := visit(t, s.ctx, link)
	copied.sees(".banner", "No service answers")
	travel(copied)
}

func testOutage(_ *testing.T, s scene) {
	submit(s.client, client.Spec{Kind: "mail"})
	must(0, s.service.Stop())
	s.open("jobs/1")
	s.sees(".mode", "No service")
	s.sees("button:disabled", "Cancel")
	must(0, s.service.Restart())
	s.sees(".mode", "Live")
	s.sees("button:enabled", "Cancel")
	s.close()
	s.sees(".banner", "The console has closed")
	s.sees(".standing", "accepted")
}

func testBadDirectories(t *testing.T, s scene) {
	submit(s.client, client.Spec{Kind: "mail"})
	submit(s.client, client.Spec{Kind: "mail", Label: "soon-damaged"})
	submit(s.client, client.Spec{Kind: "mail"})
	must(0, s.service.Stop())
	damaged := copyOf(t, s.service.Config.Dir)
	damage(t, damaged, "soon-damaged")
	link, _ := serve(t, damaged)
	p := visit(t, s.ctx, link)
	p.sees(".banner.damage", "offset", "stint repair")
	p.open("jobs/1")
	p.sees(".standing", "accepted")

	link, _ = serve(t, filepath.Join(t.TempDir(), "unused"))
	p = visit(t, s.ctx, link)
	p.sees(".problem", "No service answers", "stint serve")
	p.sees(".no-past", "There is no log")
}

func testLooks(t *testing.T, s scene) {
	prefer := func(scheme string) {
		s.do(command(emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		}))
	}
	const isDark = `getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128`
	prefer("dark")
	s.until(isDark)
	prefer("light")
	s.until("!(" + isDark + ")")
	s.press("d")
	s.until(isDark)

	long := strings.Repeat("w", 120)
	start(s.client, client.Spec{Kind: long, Queue: long, Label: long, Group: long}).end(protocol.OutcomeLost, long)
	s.do(chromedp.EmulateViewport(375, 700))
	defer s.do(chromedp.ResetViewport())
	for path, selector := range map[string]string{"": ".brief", "jobs": ".jobs", "jobs/1": ".story"} {
		s.open(path)
		s.sees(selector)
		if width := value[int](s.tab, `document.documentElement.scrollWidth`); width > 375 {
			t.Errorf("the page %q is %d pixels wide in a window of 375", path, width)
		}
	}
}
