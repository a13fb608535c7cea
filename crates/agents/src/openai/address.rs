//! What a base URL tells: whose server it is, which API to try first, and where each request goes.

use url::Url;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Api {
    Chat,
    Responses,
}

impl Api {
    pub fn other(self) -> Self {
        match self {
            Self::Chat => Self::Responses,
            Self::Responses => Self::Chat,
        }
    }

    fn path(self) -> &'static str {
        match self {
            Self::Chat => "/chat/completions",
            Self::Responses => "/responses",
        }
    }
}

pub(super) struct Address {
    /// It keeps its query, where Azure has its `api-version`.
    base: Url,
    /// The API whose path the user wrote at the end of the URL.
    named: Option<Api>,
}

impl Address {
    /// Returns `None` unless the text is an HTTP address.
    pub fn parse(text: &str) -> Option<Self> {
        let base = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
        let path = base.path().trim_end_matches('/').to_owned();
        let named = [Api::Chat, Api::Responses].into_iter().find(|api| path.ends_with(api.path()));
        let mut address = Self { base, named };
        match path.strip_suffix(named.map_or("", Api::path)).unwrap_or(&path) {
            // Azure's portal shows a resource's address with no path.
            "" if address.host().ends_with(".azure.com") => {
                address.base.set_path("/openai/v1");
                address.base.set_query(None);
            }
            path => address.base.set_path(path),
        }
        Some(address)
    }

    pub fn base(&self) -> &Url {
        &self.base
    }

    pub fn host(&self) -> &str {
        self.base.host_str().unwrap_or_default()
    }

    /// OpenAI also has regional hosts, such as `eu.api.openai.com`.
    pub fn is_openai(&self) -> bool {
        self.host() == "api.openai.com" || self.host().ends_with(".api.openai.com")
    }

    pub fn is_azure(&self) -> bool {
        self.host().ends_with(".azure.com") || self.base.query_pairs().any(|(name, _)| name == "api-version")
    }

    pub fn is_anthropic(&self) -> bool {
        self.host() == "api.anthropic.com"
    }

    pub fn first_api(&self) -> Api {
        let usual = if self.is_openai() || self.is_azure() { Api::Responses } else { Api::Chat };
        self.named.unwrap_or(usual)
    }

    /// The `NAME` in Azure's older form, `…/openai/deployments/NAME?api-version=2024-10-21`.
    pub fn deployment(&self) -> Option<&str> {
        self.split_deployment().map(|(_, name)| name)
    }

    fn split_deployment(&self) -> Option<(&str, &str)> {
        self.base.path().rsplit_once("/deployments/").filter(|_| self.is_azure())
    }

    pub fn url_of(&self, api: Api) -> Url {
        match (api, self.split_deployment()) {
            // Azure serves Responses for the whole resource, and under no version that is dated before 2025.
            (Api::Responses, Some((resource, _))) => {
                let mut url = self.base.clone();
                url.set_path(&format!("{resource}/v1/responses"));
                url.set_query(None);
                url
            }
            _ => self.below(api.path()),
        }
    }

    pub fn below(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path().trim_end_matches('/')));
        url
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_request_goes_where_the_server_expects_it() {
        let azure = |path| format!("https://n.openai.azure.com{path}");
        let same = |url: &str| (url.to_owned(), url.to_owned());
        for (base, expected) in [
            ("https://api.openai.com/v1".into(), "https://api.openai.com/v1/responses".into()),
            ("https://eu.api.openai.com/v1/".into(), "https://eu.api.openai.com/v1/responses".into()),
            (
                "https://notapi.openai.com.example".into(),
                "https://notapi.openai.com.example/chat/completions".into(),
            ),
            (" http://[::1]:8080/v1/ ".into(), "http://[::1]:8080/v1/chat/completions".into()),
            same("http://localhost/v1/responses"),
            same("https://api.openai.com/v1/chat/completions"),
            (azure("/openai/v1/"), azure("/openai/v1/responses")),
            (azure("/"), azure("/openai/v1/responses")),
            (azure("/openai/deployments/d?api-version=2024-10-21"), azure("/openai/v1/responses")),
            same(&azure("/openai/responses?api-version=2025-04-01-preview")),
            same(&azure("/openai/deployments/d/chat/completions?api-version=2024-10-21")),
        ] {
            let address = Address::parse(&base).unwrap();
            assert_eq!(address.url_of(address.first_api()).as_str(), expected, "{base}");
        }
        assert!(["localhost:8080", "file:///v1", ""].into_iter().all(|bad| Address::parse(bad).is_none()));
    }
}
