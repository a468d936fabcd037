package console

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/stint/stint/tools/stint/stintbin"
)

// startBrowser returns a headless Chromium that lasts as long as the test.
func startBrowser(t testing.TB) context.Context {
	var path string
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path == "" {
			path, _ = exec.LookPath(name)
		}
	}
	if path == "" && os.Getenv("CI") == "true" {
		t.Fatal("CI needs chromium on PATH for the console's browser tests")
	} else if path == "" {
		t.Skip("the console's browser tests need chromium on PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(stintbin.Patience))
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stopAllocator)
	browser, stopBrowser := chromedp.NewContext(allocator)
	t.Cleanup(stopBrowser)
	must(0, chromedp.Do(browser))
	return browser
}

// tab is the browser's one tab, as a test uses it.
type tab struct {
	t   testing.TB
	ctx context.Context
}

// visit loads the console. The test fails if the page then throws or breaks its own policy.
func visit(t testing.TB, browser context.Context, address string) *tab {
	p := &tab{t, browser}
	p.do(chromedp.Navigate("about:blank"), chromedp.Navigate(address))
	value[bool](p, `window.faults = [];
		for (const kind of ['error', 'unhandledrejection', 'securitypolicyviolation'])
			addEventListener(kind, (e) => faults.push(String(e.message ?? e.reason?.stack ?? e.violatedDirective)));
		true`)
	t.Cleanup(func() {
		if faults := value[[]string](p, `faults`); len(faults) > 0 {
			t.Errorf("the page had faults: %q", faults)
		}
	})
	return p
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, stintbin.Patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		p.t.Fatal(err)
	}
}

// value evaluates a script, in which each %s is an argument as a JavaScript literal.
func value[T any](p *tab, script string, args ...any) T {
	p.t.Helper()
	literals := make([]any, len(args))
	for i, arg := range args {
		literals[i] = must(json.Marshal(arg))
	}
	ctx, cancel := context.WithTimeout(p.ctx, stintbin.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, chromedp.Evaluate[T](fmt.Sprintf(script, literals...), chromedp.EvalAwaitPromise))
	if err != nil {
		p.t.Fatalf("%s: %v", script, err)
	}
	return result
}

// until waits for a script to give a true value.
func (p *tab) until(script string, args ...any) {
	p.t.Helper()
	for deadline := time.Now().Add(stintbin.Patience); !value[bool](p, "Boolean("+script+")", args...); time.Sleep(15 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("gave up waiting for %s %q; the page says:\n%s", script, args, value[string](p, `document.body.innerText`))
		}
	}
}

// sees waits until an element that the selector matches has all the texts.
func (p *tab) sees(selector string, texts ...string) {
	p.t.Helper()
	p.until(`[...document.querySelectorAll(%s)].some((e) => (%s ?? []).every((text) => e.textContent.includes(text)))`, selector, texts)
}

func (p *tab) lacks(selector string) {
	p.t.Helper()
	p.until(`!document.querySelector(%s)`, selector)
}

// press sends each key's text with its keydown, as a keyboard does, so that the page can prevent it.
func (p *tab) press(keys string) {
	p.t.Helper()
	for _, key := range keys {
		events := kb.Encode(key) // down, perhaps its text, and up
		events[0].Text = events[1].Text
		p.do(command(input.DispatchKeyEvent, *events[0]), command(input.DispatchKeyEvent, *events[len(events)-1]))
	}
}

func command[P, R any](name cdp.Command[P, R], params P) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		_, err := cdp.Call(ctx, target, name, params)
		return err
	})
}

// open goes to another page of the console, as a link would.
func (p *tab) open(path string) { value[string](p, `location.hash = %s`, "#/"+path) }

// rows waits until the job list has just these ids.
func (p *tab) rows(ids string) {
	p.t.Helper()
	p.until(`[...document.querySelectorAll('.jobs tbody tr')].map((row) => row.dataset.key).join(' ') === %s`, ids)
}
