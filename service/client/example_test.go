package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/stinttest"
)

// throwaway stands in for client.Dial(ctx, client.Options{}), which finds the user's own service.
func throwaway() (*client.Client, func()) {
	service, err := stinttest.New()
	check(err)
	return service.Client, func() { check(service.Close()) }
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Submit a job, run it with a typed handler, and read its result.
func Example() {
	c, cleanUp := throwaway()
	defer cleanUp()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	type Greeting struct{ Name string }
	worker := c.NewWorker(client.WorkerOptions{Concurrency: 4})
	worker.Handle("greet", client.JSON(func(_ context.Context, _ *client.Attempt, in Greeting) (string, error) {
		return "hello, " + in.Name, nil
	}))
	go func() { _ = worker.Run(ctx) }()

	accepted, err := c.Submit(ctx, client.Spec{Kind: "greet", Payload: []byte(`{"Name": "world"}`)})
	check(err)
	job, err := c.Wait(ctx, accepted.ID)
	check(err)
	result, err := c.Result(ctx, job.ID)
	check(err)
	fmt.Println(job.State, string(result))
	// Output: succeeded "hello, world"
}

// A key makes a submit safe to repeat, even from another process.
func ExampleClient_Submit() {
	c, cleanUp := throwaway()
	defer cleanUp()

	for _, amount := range []string{"100", "100", "250"} {
		answer, err := c.Submit(context.Background(), client.Spec{Kind: "charge", Key: "order-17", Payload: []byte(amount)})
		fmt.Println(answer.ID, answer.Duplicate, errors.Is(err, client.ErrConflict))
	}
	// Output:
	// 1 false false
	// 1 true false
	// 0 false true
}

// A batch is answered job by job. Keys make it a pipeline.
func ExampleClient_SubmitBatch() {
	c, cleanUp := throwaway()
	defer cleanUp()

	answers, err := c.SubmitBatch(context.Background(), []client.Spec{
		{Kind: "extract", Key: "extract"},
		{Kind: "load", AfterKeys: []string{"extract"}},
		{Kind: "report", AfterKeys: []string{"laod"}},
	})
	check(err)
	fmt.Println(answers[0].State, answers[1].State)
	fmt.Println(answers[2].Err)
	// Output:
	// accepted accepted
	// not_found: no job with key "laod" to run after
}

// A command runs under the service's runner. Logs streams its output.
func ExampleCommand() {
	c, cleanUp := throwaway()
	defer cleanUp()
	ctx := context.Background()

	spec, err := client.Command("echo", "two words")
	check(err)
	accepted, err := c.Submit(ctx, spec)
	check(err)
	_, err = c.Logs(ctx, accepted.ID, client.LogOptions{Follow: true}, os.Stdout, os.Stderr)
	check(err)
	// Output: two words
}

// A cancel ends the handler's context. The job is canceled once the handler has stopped.
func ExampleClient_Cancel() {
	c, cleanUp := throwaway()
	defer cleanUp()
	ctx := context.Background()

	started := make(chan uint64)
	worker := c.NewWorker(client.WorkerOptions{})
	worker.Handle("export", func(ctx context.Context, attempt *client.Attempt) ([]byte, error) {
		started <- attempt.ID
		<-ctx.Done()
		fmt.Println(context.Cause(ctx))
		return nil, ctx.Err()
	})
	go func() { _ = worker.Run(ctx) }()

	_, err := c.Submit(ctx, client.Spec{Kind: "export"})
	check(err)
	answer, err := c.Cancel(ctx, <-started)
	check(err)
	job, err := c.Wait(ctx, answer.ID)
	check(err)
	fmt.Println(job.State)
	// Output:
	// the job was canceled
	// canceled
}

// A Session is for a program that drives its own loop. Each request reports one batch and claims the next.
func ExampleSession() {
	c, cleanUp := throwaway()
	defer cleanUp()
	ctx := context.Background()
	_, err := c.SubmitBatch(ctx, []client.Spec{{Kind: "shout", Payload: []byte("a")}, {Kind: "shout", Payload: []byte("b")}, {Kind: "shout", Payload: []byte("c")}})
	check(err)

	session, err := c.NewSession(client.SessionOptions{Kinds: []string{"shout"}})
	check(err)
	got, err := session.Claim(ctx, 2, 0)
	for ; err == nil && len(got.Attempts) > 0; got, err = session.ReportAndClaim(ctx, shout(got.Attempts), 2) {
		fmt.Println("claimed", len(got.Attempts))
	}
	check(errors.Join(err, session.Close(ctx)))
	fmt.Println(got.Idle)
	// Output:
	// claimed 2
	// claimed 1
	// empty
}

func shout(attempts []*client.Attempt) (reports []client.Report) {
	for _, attempt := range attempts {
		reports = append(reports, attempt.Succeeded([]byte(strings.ToUpper(string(attempt.Payload)))))
	}
	return reports
}
