package console

import (
	"cmp"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/stinttest"
)

func TestOnlyThePageWithTheTokenIsServed(t *testing.T) {
	s := stinttest.Start(t)
	id := submit(s.Client, client.Spec{Kind: "mail"})
	link, _ := serve(t, s.Config.Dir)
	other, _ := serve(t, s.Config.Dir)
	origin, token := originOf(link), must(url.Parse(link)).Path
	if !strings.HasPrefix(link, "http://127.0.0.1:") || len(token) < 26 {
		t.Fatalf("the link is %s", link)
	}
	const cancel = "api/jobs/1/cancel"
	for _, c := range []struct {
		name, method, url, host, origin string
		want                            int
	}{
		{name: "the link", url: link, want: 200},
		{name: "the link without its last slash", url: strings.TrimSuffix(link, "/"), want: 200},
		{name: "a forwarded port", url: link + "api/jobs", host: "localhost:7070", origin: "http://localhost:7070", want: 200},
		{name: "the page without a token", url: origin + "/", want: 403},
		{name: "data without a token", url: origin + "/api/jobs", want: 403},
		{name: "part of the token", url: origin + token[:10] + "/api/jobs", want: 403},
		{name: "another run's token", url: origin + must(url.Parse(other)).Path + "api/jobs", want: 403},
		{name: "another host", url: link + "api/jobs", host: "localhost.example", want: 403},
		{name: "a read from another origin", url: link + "api/jobs", origin: "http://page.example", want: 403},
		{name: "a change from another port", method: "POST", url: link + cancel, origin: originOf(other), want: 403},
		{name: "a change with no origin", method: "POST", url: link + cancel, want: 403},
		{name: "a change by GET", url: link + cancel, origin: origin, want: 404},
	} {
		request := must(http.NewRequest(cmp.Or(c.method, "GET"), c.url, nil))
		if request.Host = c.host; c.origin != "" {
			request.Header.Set("Origin", c.origin)
		}
		response, body := send(request)
		if response.StatusCode != c.want || c.want == 403 && strings.Contains(body, token) {
			t.Errorf("%s: status %d, want %d: %s", c.name, response.StatusCode, c.want, body)
		}
		if h := response.Header; h.Get("Referrer-Policy") != "no-referrer" || len(response.Cookies()) > 0 ||
			!strings.HasPrefix(h.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s: the headers are %v", c.name, h)
		}
	}
	if job := must(s.Client.Show(t.Context(), id)); job.CancelRequested {
		t.Error("a refused request canceled the job")
	}
}

func TestThePageNamesNothingOutsideItself(t *testing.T) {
	outside := regexp.MustCompile(`(https?:|["'(])//[\w.]+`)
	must(0, fs.WalkDir(web, "web", func(path string, _ fs.DirEntry, err error) error {
		content, _ := web.ReadFile(path) // a directory has none
		if found := outside.FindString(strings.ReplaceAll(string(content), "http://www.w3.org/2000/svg", "")); found != "" {
			t.Errorf("%s names %s", path, found)
		}
		return err
	}))
}
