package gateway

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/azshelter/azshelter/services/cloudshell/internal/errcode"
)

const maxConnectRequestBytes = 16 << 10

// connectListener accepts connections that handle a CONNECT request in their first Read, so that the TLS server
// can treat them as direct connections.
type connectListener struct {
	net.Listener
	log *requestLog
}

func (l connectListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &connectConn{Conn: conn, log: l.log}, nil
}

type connectConn struct {
	net.Conn
	log *requestLog
	// host is the CONNECT target. It only selects the certificate: each request is authorized by its own Host header.
	host          string
	isEstablished bool
}

func (c *connectConn) Read(p []byte) (int, error) {
	if !c.isEstablished {
		if err := c.handleConnect(); err != nil {
			return 0, err
		}
		c.isEstablished = true
	}
	return c.Conn.Read(p)
}

func (c *connectConn) handleConnect() error {
	request, err := http.ReadRequest(bufio.NewReader(io.LimitReader(c.Conn, maxConnectRequestBytes)))
	if err != nil {
		return err
	}
	if request.Method != http.MethodConnect {
		c.denyPlainHTTP(request)
		return io.EOF
	}
	c.host = request.URL.Hostname()
	_, err = io.WriteString(c.Conn, "HTTP/1.1 200 Connection established\r\n\r\n")
	return err
}

func (c *connectConn) denyPlainHTTP(request *http.Request) {
	err := errcode.AzureNotAllowed.Rejectf("azshelter denied a request to %s, since az may use only https.", DescribeHost(request))
	c.log.LogDenial(request, err)
	body := EncodeErrorBody(err)
	fmt.Fprintf(c.Conn, "HTTP/1.1 403 Forbidden\r\nConnection: close\r\nContent-Type: application/json\r\n"+
		"Content-Length: %d\r\n\r\n%s", len(body), body)
}
