package proxy

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"

	"github.com/lockstep/lockstep/integration/harness/relay"
)

// The types of the client's messages that faults look for.
const (
	simpleQuery = 'Q'
	copyData    = 'd'
)

const maxMessageBytes = 1 << 30 // the server's own limit

// link follows the conversation on one connection.
type link struct {
	proxy          *Proxy
	client, server net.Conn

	// proxy.mu guards these.
	dropReply *Fault // strikes at the server's next reply
	ended     bool   // no more replies are forwarded

	// Only nextRequest uses these.
	requests  *bufio.Reader
	typeBytes int    // the start-up message alone has none
	matched   *Fault // the fault whose match this transaction has sent
	copying   bool   // the previous message was COPY data

	reply [64 << 10]byte
}

func (p *Proxy) tap(client, server net.Conn) (net.Conn, net.Conn) {
	l := &link{proxy: p, client: client, server: server, requests: bufio.NewReader(client)}
	return relay.Reading(client, l.nextRequest), relay.Reading(server, l.nextReply)
}

// nextReply returns what the server sends, unless a waiting fault strikes.
func (l *link) nextReply() ([]byte, error) {
	n, err := l.server.Read(l.reply[:])
	l.proxy.mu.Lock()
	defer l.proxy.mu.Unlock()
	if l.dropReply != nil {
		close(l.dropReply.struck)
		err = io.EOF
	}
	l.ended = err != nil
	return l.reply[:n], err
}

// nextRequest returns the client's next message, once any fault that is due before it is over.
func (l *link) nextRequest() ([]byte, error) {
	message, err := readMessage(l.requests, l.typeBytes)
	if err != nil || l.typeBytes == 0 {
		l.typeBytes = 1
		return message, err
	}
	if f := l.take(message[0], message[5:]); f != nil && f.kind != dropCommitReply {
		close(f.struck)
		select {
		case <-f.released:
		case <-l.proxy.t.Context().Done():
			return nil, io.EOF
		}
	}
	return message, nil
}

// take follows the transaction, and disarms and returns a fault that is due.
func (l *link) take(kind byte, body []byte) *Fault {
	midCopy := l.copying
	l.copying = kind == copyData
	if kind == simpleQuery && hasCommand(body, "begin") {
		l.matched = nil
	}

	l.proxy.mu.Lock()
	defer l.proxy.mu.Unlock()
	f := l.proxy.armed
	if f == nil || l.ended {
		return nil
	}
	if bytes.Contains(body, f.match) {
		l.matched = f
	}
	due := midCopy
	if f.kind != pauseCopy {
		due = l.matched == f && kind == simpleQuery && hasCommand(body, "commit")
	}
	if !due {
		return nil
	}
	if l.proxy.armed, f.victim = nil, l; f.kind == dropCommitReply {
		l.dropReply = f
	}
	return f
}

func hasCommand(query []byte, command string) bool {
	return len(query) >= len(command) && bytes.EqualFold(query[:len(command)], []byte(command))
}

// readMessage returns a whole message: its type if it has one, then a length
// that counts itself, then the body.
func readMessage(in *bufio.Reader, typeBytes int) ([]byte, error) {
	header, err := in.Peek(typeBytes + 4)
	if err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint32(header[typeBytes:])
	if length < 4 || length > maxMessageBytes {
		return nil, errors.New("not PostgreSQL's protocol in the clear")
	}
	message := make([]byte, typeBytes+int(length))
	_, err = io.ReadFull(in, message)
	return message, err
}
