package iam

import (
	"encoding/asn1"
	"fmt"
	"io"
	"net"
	"net/url"
	"sync/atomic"

	"github.com/lockstep/lockstep/integration/harness/daemon"
	"github.com/lockstep/lockstep/integration/harness/postgres"
)

// Postgres returns a server that, like RDS, lets a user in only over TLS and with a token.
// It has the account judge each by taking it for an LDAP server.
func (a *Account) Postgres(user string, certificate, key []byte) (*postgres.Server, *postgres.DB) {
	listener, err := net.Listen("tcp", daemon.Addr(0))
	if err != nil {
		a.t.Fatal(err)
	}
	a.t.Cleanup(func() { listener.Close() })
	var port atomic.Int64
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go a.answerBind(conn, daemon.Addr(int(port.Load())))
		}
	}()
	server, db := postgres.Dedicated(a.t, postgres.Options{
		Settings: map[string]string{"ssl": "on"},
		Files:    map[string][]byte{"server.crt": certificate, "server.key": key},
		HBA: []string{
			fmt.Sprintf(`hostssl all %s 127.0.0.1/32 ldap ldapserver=127.0.0.1 ldapport=%d ldapprefix=""`, user, listener.Addr().(*net.TCPAddr).Port),
			fmt.Sprintf("host all %s 127.0.0.1/32 reject", user),
		},
	})
	port.Store(int64(server.Port))
	return server, db
}

type bindRequest struct {
	ID   int
	Bind struct {
		Version  int
		User     []byte
		Password []byte `asn1:"tag:0"`
	} `asn1:"application,tag:0"`
}

type bindResponse struct {
	ID     int
	Result struct {
		Code           asn1.Enumerated
		Match, Message []byte
	} `asn1:"application,tag:1"`
}

// answerBind serves one simple bind. If it cannot, Postgres refuses the user.
func (a *Account) answerBind(conn net.Conn, endpoint string) {
	defer conn.Close()
	var request bindRequest
	for message, part := []byte(nil), make([]byte, 4096); ; {
		n, err := conn.Read(part)
		if err != nil {
			return
		}
		message = append(message, part[:n]...)
		if _, err := asn1.Unmarshal(message, &request); err == nil {
			break
		}
	}
	response := bindResponse{ID: request.ID}
	wanted := url.Values{"Action": {"connect"}, "DBUser": {string(request.Bind.User)}}
	if _, err := a.judge(rdsService, endpoint, wanted, "https://"+string(request.Bind.Password)); err != nil {
		const invalidCredentials = 49
		response.Result.Code = invalidCredentials
	}
	answer, _ := asn1.Marshal(response)
	_, _ = conn.Write(answer)
	_, _ = io.Copy(io.Discard, conn)
}
