package main

import (
	"os"

	"github.com/blockfs/blockfs/internal/control"
)

// callIn runs one command on a directory.
func callIn[Req, Rep any](path string, command control.Command[Req, Rep], req Req) (Rep, error) {
	return callOnce(control.OpenDir, path, command, req)
}

// callNear runs one command on the node that any path in a mount leads to.
func callNear[Req, Rep any](path string, command control.Command[Req, Rep], req Req) (Rep, error) {
	return callOnce(control.OpenNear, path, command, req)
}

func callOnce[Req, Rep any](open func(string) (*os.File, error), path string, command control.Command[Req, Rep], req Req) (reply Rep, err error) {
	dir, err := open(path)
	if err != nil {
		return reply, err
	}
	defer dir.Close()
	return command.Call(dir, req)
}
