package iam

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"
)

const kafkaService, rdsService = "kafka-cluster", "rds-db"

// judge returns when a presigned URL ends, if it is good for a service and starts as wanted. It keeps the verdict.
func (a *Account) judge(service, host string, wanted url.Values, signed string) (time.Time, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	by, err := a.verify(service, host, wanted, signed)
	if err != nil {
		a.refusals = append(a.refusals, service+": "+err.Error())
		return time.Time{}, err
	}
	a.accepted[service][by.AccessKeyID] = true
	return by.Expiration, nil
}

// verify works Signature Version 4 out by itself, so that it shares no mistake with the SDK's callers.
func (a *Account) verify(service, host string, wanted url.Values, signed string) (by credentials, err error) {
	address, err := url.Parse(signed)
	if err != nil || address.Scheme != "https" || address.Host != host || strings.Trim(address.Path, "/") != "" {
		return by, fmt.Errorf("the token is no URL of %s", host)
	}
	query := address.Query()
	signature, stamp := query.Get("X-Amz-Signature"), query.Get("X-Amz-Date")
	query.Del("X-Amz-Signature")
	query.Del("User-Agent")
	if signature != "" {
		a.secrets = append(a.secrets, signature)
	}
	signedAt, err := time.Parse("20060102T150405Z", stamp)
	if err != nil || time.Since(signedAt).Abs() > 15*time.Minute || query.Get("X-Amz-Expires") != "900" {
		return by, errors.New("the token has expired")
	}
	for name := range wanted {
		if query.Get(name) != wanted.Get(name) {
			return by, fmt.Errorf("%s is %q", name, query.Get(name))
		}
	}
	keyID, _, _ := strings.Cut(query.Get("X-Amz-Credential"), "/")
	by, known := a.issued[keyID]
	if !known || query.Get("X-Amz-Security-Token") != by.Token {
		return by, errors.New("the credentials are unknown")
	}
	if time.Now().After(by.Expiration) {
		return by, errors.New("the credentials have expired")
	}

	scope := []string{signedAt.Format("20060102"), Region, service, "aws4_request"}
	request := fmt.Sprintf("GET\n/\n%s\nhost:%s\n\nhost\n%x", strings.ReplaceAll(query.Encode(), "+", "%20"), host, sha256.Sum256(nil))
	statement := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", stamp, strings.Join(scope, "/"), sha256.Sum256([]byte(request)))
	key := []byte("AWS4" + by.SecretAccessKey)
	for _, part := range append(scope, statement) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	if hex.EncodeToString(key) != signature {
		return by, errors.New("the signature does not match")
	}
	return by, nil
}
