package stdio

import (
	"encoding/json"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/azshelter/azshelter/services/front/internal/jsonrpccodec"
)

// responseGroup collects the responses to one input line, which is a single request or a batch.
type responseGroup struct {
	isBatch      bool
	pendingCount int
	responses    [][]byte
}

// encodeIfComplete returns the output line, or nil if a response is still pending or there are no responses.
func (g *responseGroup) encodeIfComplete() []byte {
	switch {
	case g.pendingCount > 0 || len(g.responses) == 0:
		return nil
	case g.isBatch:
		return jsonrpccodec.EncodeBatch(g.responses)
	}
	return g.responses[0]
}

// pendingRequests tracks the requests whose responses have not been written.
type pendingRequests struct {
	mu             sync.Mutex // guards the fields below, and each request's responseGroup
	byID           map[jsonrpc.ID]*pendingRequest
	unwrittenCount int           // len(byID), plus the responses that are being written
	drainedChan    chan struct{} // closed while unwrittenCount is zero
}

type pendingRequest struct {
	group       *responseGroup
	arguments   json.RawMessage // nil unless they were detached
	isCancelled bool
}

func newPendingRequests() *pendingRequests {
	p := &pendingRequests{byID: map[jsonrpc.ID]*pendingRequest{}, drainedChan: make(chan struct{})}
	close(p.drainedChan)
	return p
}

// add registers a request whose response belongs to group. It returns false if a pending request has the same id.
func (p *pendingRequests) add(id jsonrpc.ID, arguments json.RawMessage, group *responseGroup) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byID[id] != nil {
		return false
	}
	p.byID[id] = &pendingRequest{group: group, arguments: arguments}
	group.pendingCount++
	p.unwrittenCount++
	if p.unwrittenCount == 1 {
		p.drainedChan = make(chan struct{})
	}
	return true
}

// getArguments is a jsonrpccodec.ArgumentSource.
func (p *pendingRequests) getArguments(id jsonrpc.ID) json.RawMessage {
	p.mu.Lock()
	defer p.mu.Unlock()
	if request := p.byID[id]; request != nil {
		return request.arguments
	}
	return nil
}

// markCancelled marks the request that the params of a notifications/cancelled message refer to.
func (p *pendingRequests) markCancelled(rawParams json.RawMessage) {
	var params mcp.CancelledParams
	if json.Unmarshal(rawParams, &params) != nil {
		return
	}
	id, _ := jsonrpc.MakeID(params.RequestID)
	p.mu.Lock()
	defer p.mu.Unlock()
	if request := p.byID[id]; request != nil {
		request.isCancelled = true
	}
}

// complete adds response to its group, and calls writeLine with the result of encodeIfComplete, without holding p.mu.
// It drops the response to a cancelled request, as MCP specifies.
func (p *pendingRequests) complete(id jsonrpc.ID, response []byte, writeLine func([]byte)) {
	p.mu.Lock()
	request := p.byID[id]
	if request == nil {
		p.mu.Unlock()
		return
	}
	delete(p.byID, id)
	request.group.pendingCount--
	if !request.isCancelled {
		request.group.responses = append(request.group.responses, response)
	}
	line := request.group.encodeIfComplete()
	p.mu.Unlock()

	writeLine(line)

	p.mu.Lock()
	defer p.mu.Unlock()
	p.unwrittenCount--
	if p.unwrittenCount == 0 {
		close(p.drainedChan)
	}
}

// getDrainedChannel returns a channel that is closed when all responses have been written.
func (p *pendingRequests) getDrainedChannel() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.drainedChan
}
