package main

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/protocol"
)

func init() { register(stopCommand) }

func stopCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "stop",
		GroupID: groupService,
		Short:   "Stop the service in order, and return once it has exited",
		Long: `Stop the service in order, and return once it has exited.

It takes no new jobs, and gives running ones its drain window to finish. Those
that take longer go on, and report after the next start.`,
		Example: `  stint stop
  stint stop --cancel`,
		Args: cobra.NoArgs,
	}
	cancel := cmd.Flags().Bool("cancel", false, "cancel the running jobs, instead of letting them go on")
	cmd.RunE = a.online(func(ctx context.Context, c *client.Client, _ []string) error {
		options, err := a.clientOptions()
		if err != nil {
			return err
		}
		socket, err := options.SocketPath()
		if err != nil {
			return err
		}
		pid, up := socketOwner(socket)
		// A descriptor, taken now, cannot come to mean another process as the pid could.
		process, hidden := unix.PidfdOpen(pid, 0)
		if err := c.Stop(ctx, *cancel); err != nil {
			return err
		}
		slow := time.AfterFunc(2*time.Second, func() { say("waiting for running jobs, up to the drain window") })
		defer slow.Stop()
		if hidden == nil {
			if err := awaitExit(process); err != nil {
				return err
			}
		}
		for ; hidden != nil && up; _, up = socketOwner(socket) { // it is in another pid namespace
			time.Sleep(20 * time.Millisecond)
		}
		if a.json {
			return a.printJSON(map[string]bool{"stopped": true})
		}
		a.notef("the service has stopped")
		return nil
	})
	return cmd
}

// socketOwner returns the pid that listens on the socket, or 0 if this process cannot see it.
func socketOwner(socket string) (pid int, up bool) {
	err := protocol.WithSocketPath(socket, func(short string) error {
		conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: short})
		if err != nil {
			return err
		}
		defer conn.Close()
		peer, err := protocol.PeerCredentials(conn)
		if err == nil {
			pid = int(peer.Pid)
		}
		return err
	})
	return pid, err == nil
}

func awaitExit(pidfd int) error {
	for {
		_, err := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, -1)
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
