import java.io.IOException;
import java.net.Proxy;
import java.net.URI;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.security.auth.callback.Callback;
import javax.security.auth.callback.UnsupportedCallbackException;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;

/** Has the test judge each token that the broker is shown. The answer is when the token ends. */
public class Validator implements AuthenticateCallbackHandler {
    record Token(String value, Set<String> scope, long lifetimeMs, String principalName, Long startTimeMs) implements OAuthBearerToken {}

    private String judge;

    public void configure(Map<String, ?> configs, String mechanism, List<AppConfigurationEntry> entries) {
        judge = (String) entries.get(0).getOptions().get("judge");
    }

    public void handle(Callback[] callbacks) throws UnsupportedCallbackException {
        for (Callback callback : callbacks) {
            if (!(callback instanceof OAuthBearerValidatorCallback shown)) throw new UnsupportedCallbackException(callback);
            try (var answer = URI.create(judge + "/?" + shown.tokenValue()).toURL().openConnection(Proxy.NO_PROXY).getInputStream()) {
                shown.token(new Token(shown.tokenValue(), Set.of(), Long.parseLong(new String(answer.readAllBytes())), "lockstep", null));
            } catch (IOException refused) {
                shown.error("invalid_token", null, null);
            }
        }
    }

    public void close() {}
}
