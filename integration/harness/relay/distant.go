package relay

import (
	"bytes"
	"io"
	"net"
	"time"
)

// Distant makes the server seem a round trip away. The replies carry the whole
// delay. Unlike an obstacle it costs no bandwidth, since later ones are read while the earlier wait.
func Distant(roundTrip time.Duration) Tap {
	type reply struct {
		data []byte
		due  time.Time
	}
	return func(client, server net.Conn) (net.Conn, net.Conn) {
		replies := make(chan reply, 1024)
		go func() {
			defer close(replies)
			for buffer := make([]byte, 64<<10); ; {
				n, err := server.Read(buffer)
				if err != nil {
					return
				}
				replies <- reply{bytes.Clone(buffer[:n]), time.Now().Add(roundTrip)}
			}
		}()
		return client, Reading(server, func() ([]byte, error) {
			next, open := <-replies
			if !open {
				return nil, io.EOF
			}
			time.Sleep(time.Until(next.due))
			return next.data, nil
		})
	}
}

// Reading returns conn with its reads served by next, for a [Tap].
func Reading(conn net.Conn, next func() ([]byte, error)) net.Conn {
	return &reading{Conn: conn, next: next}
}

type reading struct {
	net.Conn
	next   func() ([]byte, error)
	unread []byte
}

func (r *reading) Read(buffer []byte) (n int, err error) {
	if len(r.unread) == 0 {
		if r.unread, err = r.next(); err != nil {
			return 0, err
		}
	}
	n = copy(buffer, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
