package egress

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
)

// clientRequest is a client's connection with its first request.
type clientRequest struct {
	conn net.Conn
	// reader returns the bytes of conn that follow the request's header.
	reader  io.Reader
	request *http.Request
}

// handleConnect tunnels the client's connection to route.target. It returns an error only if it has not yet sent
// a response.
func handleConnect(ctx context.Context, client clientRequest, route route) error {
	serverConn, serverReader, err := route.dial(ctx)
	if err != nil {
		return err
	}
	defer serverConn.Close()
	defer context.AfterFunc(ctx, func() { serverConn.Close() })()
	_, _ = io.WriteString(client.conn, "HTTP/1.1 200 Connected\r\n\r\n")
	var upload sync.WaitGroup
	upload.Go(func() { copyAndCloseWrite(serverConn, client.reader) })
	copyAndCloseWrite(client.conn, serverReader)
	upload.Wait()
	return nil
}

// copyAndCloseWrite copies source to conn and then half-closes conn. If either step fails, it closes conn.
func copyAndCloseWrite(conn net.Conn, source io.Reader) {
	_, err := io.Copy(conn, source)
	halfCloser, ok := conn.(interface{ CloseWrite() error })
	if err != nil || !ok || halfCloser.CloseWrite() != nil {
		conn.Close()
	}
}

// handlePlainHTTP forwards one http:// request. It does not tunnel the connection, because an upstream proxy would
// accept a second request on it for any host. It returns an error only if it has not yet sent a final response.
func handlePlainHTTP(ctx context.Context, client clientRequest, route route) error {
	transport := &http.Transport{DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: maxHeaderBytes}
	if route.upstream != nil {
		transport.Proxy = http.ProxyURL(route.upstream)
	} else {
		transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
			conn, _, err := route.dial(ctx)
			return conn, err
		}
	}
	request := client.request.WithContext(ctx)
	request.Header.Del("Proxy-Authorization")
	request.Header.Del("Proxy-Connection")
	// An upstream proxy must receive the canonical host that was checked.
	request.URL.Host = route.target.hostPort()
	request.URL.User = nil
	request.Host = strings.TrimSuffix(route.target.hostPort(), ":80")
	if request.Header.Get("Expect") == "100-continue" {
		_, _ = io.WriteString(client.conn, "HTTP/1.1 100 Continue\r\n\r\n")
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	response.Close = true
	_ = response.Write(client.conn)
	return nil
}
