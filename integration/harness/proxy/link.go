package proxy

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
)

// The types of the client's messages that faults look for.
const (
	simpleQuery = 'Q'
	copyData    = 'd'
)

const maxMessageBytes = 1 << 30 // the server's own limit

// link is one client's connection, and the one to the server that mirrors it.
type link struct {
	proxy          *Proxy
	client, server net.Conn

	// proxy.mu guards these.
	stalled   bool
	dropReply *Fault // strikes at the server's next reply
	ended     bool   // no more replies are forwarded

	// Only forwardRequests uses these.
	matched *Fault // the fault whose match this transaction has sent
	copying bool   // the previous message was COPY data
}

func (l *link) close() {
	_ = l.client.Close()
	_ = l.server.Close()
}

// awaitFlow returns once the link is not stalled. A stall hides a peer's
// departure too, so it is called before looking at a read's error.
func (l *link) awaitFlow() {
	l.proxy.mu.Lock()
	defer l.proxy.mu.Unlock()
	for l.stalled {
		l.proxy.changed.Wait()
	}
}

func (l *link) forwardReplies() {
	defer l.client.Close()
	buffer := make([]byte, 64<<10)
	for {
		n, err := l.server.Read(buffer)
		l.awaitFlow()
		if l.ends(err) {
			return
		}
		// If the client has left, the end of its requests ends the link.
		_, _ = l.client.Write(buffer[:n])
	}
}

// ends reports whether a read's outcome is the last, and lets a waiting fault strike.
func (l *link) ends(err error) bool {
	l.proxy.mu.Lock()
	defer l.proxy.mu.Unlock()
	if l.dropReply != nil {
		close(l.dropReply.struck)
	}
	l.ended = err != nil || l.dropReply != nil
	return l.ended
}

func (l *link) forwardRequests() {
	in := bufio.NewReader(l.client)
	// The start-up message alone has no type byte.
	for typeBytes := 0; ; typeBytes = 1 {
		message, err := readMessage(in, typeBytes)
		l.awaitFlow()
		if err != nil {
			return
		}
		if typeBytes == 1 {
			l.inject(message[0], message[5:])
		}
		if _, err := l.server.Write(message); err != nil {
			return
		}
	}
}

// inject carries out the armed fault, if it is due before this message.
func (l *link) inject(kind byte, body []byte) {
	if f := l.take(kind, body); f != nil && f.kind != dropCommitReply {
		close(f.struck)
		<-f.released
	}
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
