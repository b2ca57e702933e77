package main

import (
	"bytes"
	"io"
	"net"
	"net/url"
	"time"

	"github.com/lockstep/lockstep/integration/harness/daemon"
)

// delayLine makes a server on loopback seem distant. The replies carry the whole
// delay, so the requests, which are the bulk, pass through inside the kernel.
type delayLine struct {
	url      string // the database's, by way of the line
	server   string
	delay    time.Duration
	listener net.Listener
}

func newDelayLine(databaseURL string, delay time.Duration) (*delayLine, error) {
	address, err := url.Parse(databaseURL)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", daemon.Addr(0))
	if err != nil {
		return nil, err
	}
	line := &delayLine{server: address.Host, delay: delay, listener: listener}
	address.Host = listener.Addr().String()
	line.url = address.String()
	go line.accept()
	return line, nil
}

// close refuses new connections. An open one ends when either side leaves.
func (l *delayLine) close() { _ = l.listener.Close() }

func (l *delayLine) accept() {
	for {
		client, err := l.listener.Accept()
		if err != nil {
			return
		}
		go l.serve(client)
	}
}

func (l *delayLine) serve(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", l.server)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	for reply := range l.read(server) {
		time.Sleep(time.Until(reply.due))
		_, _ = client.Write(reply.data) // if the client has left, the copy above ends the replies
	}
}

type delayed struct {
	data []byte
	due  time.Time
}

// read goes on reading while earlier replies wait, so the delay costs no bandwidth.
func (l *delayLine) read(server net.Conn) <-chan delayed {
	replies := make(chan delayed, 1024)
	go func() {
		defer close(replies)
		for buffer := make([]byte, 64<<10); ; {
			n, err := server.Read(buffer)
			if err != nil {
				return
			}
			replies <- delayed{bytes.Clone(buffer[:n]), time.Now().Add(l.delay)}
		}
	}()
	return replies
}
