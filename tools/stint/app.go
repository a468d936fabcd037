package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/human"
)

// app is what all commands share: the global flags, and standard output.
type app struct {
	dir    string
	socket string
	trust  []string
	json   bool
	// address and credential are for a service on another machine.
	address, credential string
	// configPath is serve's --config.
	configPath string

	// located is where flags, the environment and the config file lead, once that is known.
	located *location
	// offline is set when queries are answered from the directory.
	offline bool
	// out is standard output. It is flushed before each message and at the end.
	out *bufio.Writer
	// meter shows the progress of long work on the log.
	meter meter
	// began is set once the command line has been understood.
	began bool
}

func newApp() *app { return &app{out: bufio.NewWriterSize(os.Stdout, 32<<10)} }

func (a *app) addFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&a.dir, "dir", "", "the data `directory` (default $STINT_DIR, else ~/.local/state/stint)")
	flags.StringVar(&a.socket, "socket", "", "the service's socket `path` (default $STINT_SOCKET, else stint.sock in the directory)")
	flags.StringSliceVar(&a.trust, "trust", nil, "accept a service run by this `user`, besides you and root (default $STINT_TRUST)")
	flags.StringVar(&a.address, "remote", "", "use the service on another machine, at this `host:port` (default $STINT_REMOTE)")
	flags.StringVar(&a.credential, "credential", "", "the `file` from 'stint cert issue' for --remote (default $STINT_CREDENTIAL)")
	flags.BoolVar(&a.json, "json", false, "print JSON: one object, or one a line")
	_ = root.MarkPersistentFlagDirname("dir")
}

// location is where a service is, in absolute paths, and the config file that had a say in it.
type location struct {
	dir, socket string
	config      *configFile
}

// locate reads the config file for clients too, so that they find a service that it moved.
func (a *app) locate() (*location, error) {
	if a.located != nil {
		return a.located, nil
	}
	config, err := readConfig(a.configPath)
	if err != nil && a.namedDir() != "" { // a typing error must not keep anyone from stopping a service that can be found without it
		config = &configFile{broken: err}
	} else if err != nil {
		return nil, err
	}
	fileDir, dirErr := config.location("dir")
	fileSocket, socketErr := config.location("socket")
	if err := errors.Join(dirErr, socketErr); err != nil {
		return nil, err
	}
	at := &location{dir: cmp.Or(a.namedDir(), fileDir), config: config}
	if at.dir == "" {
		if at.dir, err = client.DefaultDir(); err != nil {
			return nil, err
		}
	}
	if at.dir, err = filepath.Abs(at.dir); err != nil {
		return nil, err
	}
	if fileDir != "" && filepath.Clean(fileDir) != at.dir || fileDir == "" && a.dir != "" && a.configPath == "" {
		fileSocket = "" // it is another service's
	}
	if at.socket, err = (client.Options{Dir: at.dir, Socket: cmp.Or(a.namedSocket(), fileSocket)}).SocketPath(); err != nil {
		return nil, err
	}
	a.located = at
	return at, nil
}

// dataDir returns the absolute path of the data directory.
func (a *app) dataDir() (string, error) {
	if err := a.refuseRemote(); err != nil {
		return "", err
	}
	at, err := a.locate()
	if err != nil {
		return "", err
	}
	return at.dir, nil
}

// namedDir returns the directory that the user chose, if any.
func (a *app) namedDir() string { return cmp.Or(a.dir, os.Getenv("STINT_DIR")) }

// namedSocket returns the socket that the user chose, if any.
func (a *app) namedSocket() string { return cmp.Or(a.socket, os.Getenv("STINT_SOCKET")) }

// clientOptions says where the service is, and who may be running it.
func (a *app) clientOptions() (client.Options, error) {
	if a.remoteAddress() != "" {
		return a.remoteOptions()
	}
	if a.credential != "" {
		return client.Options{}, usagef("--credential is for a service on another machine, which --remote or STINT_REMOTE names")
	}
	options := client.Options{Socket: a.namedSocket()}
	if options.Socket == "" {
		at, err := a.locate()
		if err != nil {
			return options, err
		}
		options.Socket = at.socket
	}
	names := a.trust
	if len(names) == 0 {
		names = strings.Fields(strings.ReplaceAll(os.Getenv("STINT_TRUST"), ",", " "))
	}
	for _, name := range names {
		uid, err := human.ParseUser(name)
		if err != nil {
			return options, usagef("--trust: %v", err)
		}
		options.Trust = append(options.Trust, uid)
	}
	return options, nil
}

// connect dials the service. The connection lasts until the process exits.
func (a *app) connect(ctx context.Context) (*client.Client, error) {
	options, err := a.clientOptions()
	if err != nil {
		return nil, err
	}
	return client.Dial(ctx, options)
}

// online makes a command's RunE from a function that needs the service.
func (a *app) online(run func(ctx context.Context, c *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := a.connect(cmd.Context())
		if err != nil {
			return err
		}
		return run(cmd.Context(), c, args)
	}
}
