// Outside is a program of another module. It submits a job, and runs it in a worker of its own.
package main

import (
	"bytes"
	"context"
	"fmt"
	"log"

	"github.com/stint/stint/service/client"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	ctx := context.Background()
	c := must(client.Dial(ctx, client.Options{}))
	defer c.Close()
	worker := c.NewWorker(client.WorkerOptions{})
	worker.Handle("shout", func(_ context.Context, attempt *client.Attempt) ([]byte, error) {
		return bytes.ToUpper(attempt.Payload), nil
	})
	go worker.Run(ctx)
	id := must(c.Submit(ctx, client.Spec{Kind: "shout", Payload: []byte("hello")})).ID
	fmt.Printf("%s %s\n", must(c.Wait(ctx, id)).State, must(c.Result(ctx, id)))
}
