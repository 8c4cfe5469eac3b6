package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/MicahParks/jwkset"
	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"
)

// keySet is an immutable JSON Web Key Set. It has one Keyfunc for each key, because a Keyfunc tries only the first key
// with the token's kid, and some issuers publish one kid several times with different algorithms.
type keySet struct {
	keyfuncs []keyfunc.Keyfunc
}

// parseJWKS returns the public signing keys in document. It ignores all other keys, including malformed ones.
func parseJWKS(document []byte) (*keySet, error) {
	var parsed struct{ Keys []json.RawMessage }
	if err := json.Unmarshal(document, &parsed); err != nil {
		return nil, fmt.Errorf("the key set is not JSON: %w", err)
	}
	set := &keySet{}
	for _, rawKey := range parsed.Keys {
		if key, err := parsePublicSigningKey(rawKey); err == nil {
			set.keyfuncs = append(set.keyfuncs, key)
		}
	}
	if set.keyfuncs == nil {
		return nil, errors.New("the key set contains no public signing key")
	}
	return set, nil
}

func parsePublicSigningKey(rawKey json.RawMessage) (keyfunc.Keyfunc, error) {
	var fields jwkset.JWKMarshal
	if err := json.Unmarshal(rawKey, &fields); err != nil {
		return nil, err
	}
	// Anyone who can read a symmetric or private key can sign tokens with it.
	isPublic := fields.KTY != jwkset.KtyOct && fields.D == ""
	if !isPublic || fields.USE == jwkset.UseEnc {
		return nil, errors.New("the key is not a public signing key")
	}
	// Verification uses no certificate metadata, and some issuers encode x5t in a form that jwkset rejects.
	key, err := jwkset.NewJWKFromMarshal(fields, jwkset.JWKMarshalOptions{}, jwkset.JWKValidateOptions{SkipAll: true})
	if err != nil {
		return nil, err
	}
	storage := jwkset.NewMemoryStorage()
	if err := storage.KeyWrite(context.Background(), key); err != nil {
		return nil, err
	}
	return keyfunc.New(keyfunc.Options{Storage: storage})
}

// hasSigned reports whether a key that matches the kid and alg headers of token verifies its signature.
func (s *keySet) hasSigned(token string) bool {
	return slices.ContainsFunc(s.keyfuncs, func(key keyfunc.Keyfunc) bool {
		_, err := signatureParser.Parse(token, func(parsed *jwt.Token) (any, error) {
			// A null or empty kid matches every key, as a missing one does.
			if keyID := parsed.Header[jwkset.HeaderKID]; keyID == nil || keyID == "" {
				delete(parsed.Header, jwkset.HeaderKID)
			}
			return key.Keyfunc(parsed)
		})
		return err == nil
	})
}
