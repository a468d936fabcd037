package main

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/stint/stint/service/client"
	"github.com/stint/stint/service/remote"
)

// remoteAddress returns the address of a service on another machine, if the user chose one.
// A flag that names a local service counts for more than the environment.
func (a *app) remoteAddress() string {
	if a.dir != "" || a.socket != "" {
		return a.address
	}
	return cmp.Or(a.address, os.Getenv("STINT_REMOTE"))
}

func (a *app) credentialPath() (string, error) {
	path := cmp.Or(a.credential, os.Getenv("STINT_CREDENTIAL"))
	if path == "" {
		return "", usagef("a remote service needs --credential or STINT_CREDENTIAL: a file from 'stint cert issue' on the service's machine")
	}
	return filepath.Abs(path)
}

func (a *app) remoteOptions() (client.Options, error) {
	if a.dir != "" || a.socket != "" {
		return client.Options{}, usagef("--remote names one service, and --dir or --socket another")
	}
	path, err := a.credentialPath()
	if err != nil {
		return client.Options{}, err
	}
	return remote.Options(a.remoteAddress(), path)
}

// refuseRemote keeps a command that needs the directory from quietly using another service's.
func (a *app) refuseRemote() error {
	if address := a.remoteAddress(); address != "" {
		return usagef("this command needs the data directory, which is not reached through %s; run it on the service's machine, or name a local one with --dir", address)
	}
	return nil
}
